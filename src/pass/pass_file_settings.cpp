// Parses TOML as people save it into settings, and checks their kinds.
#include "pass/pass_file_settings.h"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"

namespace tensorpass {
namespace {

void append_utf8(std::string& text, uint32_t point) {
  const int following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const uint32_t lead = following == 0 ? 0 : 0xff80U >> following;
  text += static_cast<char>(lead | (point >> (6 * following)));
  for (int left = following - 1; left >= 0; --left) text += static_cast<char>(0x80U | ((point >> (6 * left)) & 0x3fU));
}

// Escaped quotes and code points stay; every other backslash, single or doubled, becomes a slash.
std::string with_slashes(std::string_view line) {
  std::string result;
  for (size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    const bool is_code_point = rest.starts_with("\\u") && rest.find_first_not_of("0123456789abcdefABCDEF", 2) >= 6;
    result += rest[0] != '\\' || is_code_point || rest.starts_with("\\\"") ? rest[0] : '/';
    if (rest.starts_with("\\\\")) ++at;
  }
  return result;
}

std::string tidy_lines(std::string_view text) {
  std::string result;
  for (const std::string_view line : split_lines(text)) {
    std::string key = ascii_lowercase(line.substr(0, line.find('=')));
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '\t'; });
    result += key == "model" || key == "kernel" || key == "function" ? with_slashes(line) : std::string(line);
    result += '\n';
  }
  return result;
}

Setting to_setting(const toml::node& node, std::string_view key, const std::string& file_name) {
  Setting setting{Setting::Kind::Other, std::string(key), fmt::format("{}:{}", file_name, node.source().begin.line)};
  if (const toml::table* table = node.as_table()) {
    setting.kind = Setting::Kind::Table;
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [name, child] : *table) entries.emplace_back(&name, &child);
    std::ranges::sort(entries,
                      [](const auto& a, const auto& b) { return a.first->source().begin < b.first->source().begin; });
    for (const auto& [name, child] : entries) setting.children.push_back(to_setting(*child, name->str(), file_name));
  } else if (const toml::array* array = node.as_array()) {
    setting.kind = Setting::Kind::List;
    for (const toml::node& child : *array) setting.children.push_back(to_setting(child, key, file_name));
  } else if (node.is_string()) {
    setting.kind = Setting::Kind::Text;
    setting.text = node.as_string()->get();
  } else if (node.is_boolean()) {
    setting.kind = Setting::Kind::Flag;
    setting.number = node.as_boolean()->get() ? 1 : 0;
  } else if (node.is_number()) {
    setting.kind = Setting::Kind::Number;
    setting.number =
        node.is_integer() ? static_cast<double>(node.as_integer()->get()) : node.as_floating_point()->get();
  }
  return setting;
}

void expect(const Setting& setting, bool condition, std::string_view what) {
  if (!condition) setting.refuse(fmt::format("'{}' must be {}", setting.key, what));
}

}  // namespace

bool Setting::as_flag() const {
  expect(*this, kind == Kind::Flag, "true or false");
  return number != 0;
}

float Setting::as_number() const {
  expect(*this, kind == Kind::Number && std::abs(number) < 3e38, "a finite number");
  return static_cast<float>(number);
}

float Setting::as_positive() const {
  expect(*this, as_number() > 0, "above 0");
  return as_number();
}

int64_t Setting::as_integer(int64_t least, int64_t most) const {
  const bool in_range = number >= static_cast<double>(least) && number <= static_cast<double>(most);
  expect(*this, kind == Kind::Number && in_range && number == std::floor(number),
         fmt::format("a whole number from {} to {}", least, most));
  return static_cast<int64_t>(number);
}

const std::string& Setting::as_text() const {
  expect(*this, kind == Kind::Text && !text.empty() && text.find('\0') == std::string::npos, "some text in quotes");
  return text;
}

std::span<const Setting> Setting::as_list() const {
  return kind == Kind::List ? std::span(children) : std::span(this, 1);
}

std::span<const Setting> Setting::as_table() const {
  expect(*this, kind == Kind::Table, "a table");
  return children;
}

size_t Setting::as_choice(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, ascii_lowercase(as_text()));
  if (found == names.end()) refuse(fmt::format("'{}' cannot be \"{}\"{}", key, text, suggest(text, names)));
  return static_cast<size_t>(found - names.begin());
}

const Setting* Setting::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, [](const Setting& child) { return ascii_lowercase(child.key); });
  return found == children.end() ? nullptr : &*found;
}

const Setting& Setting::require(std::string_view name) const {
  const Setting* child = find(name);
  if (child == nullptr) refuse(fmt::format("'{}' is missing", name));
  return *child;
}

void Setting::allow_only(std::span<const std::string_view> keys) const {
  for (const Setting& child : as_table()) {
    const std::string name = ascii_lowercase(child.key);
    if (std::ranges::find(keys, name) == keys.end()) {
      child.refuse(fmt::format("unknown key '{}'{}", child.key, suggest(name, keys)));
    }
    if (find(name) != &child) child.refuse(fmt::format("'{}' is given twice", name));
  }
}

void Setting::refuse(const std::string& message) const { fail(ErrorCode::InvalidInput, "{}: {}", place, message); }

Setting parse_settings(std::string_view bytes, const std::string& file_name) {
  try {
    return to_setting(toml::parse(tidy_lines(to_utf8(bytes))), "", file_name);
  } catch (const toml::parse_error& error) {
    fail(ErrorCode::InvalidInput, "{}:{}: this is not TOML: {}", file_name, error.source().begin.line,
         error.description());
  }
}

// Windows PowerShell writes UTF-16 unless told otherwise.
std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  const bool big_endian = bytes.starts_with("\xfe\xff");
  if (!big_endian && !bytes.starts_with("\xff\xfe")) return std::string(bytes);
  const auto unit = [&](size_t at) {
    return uint32_t{static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)])} << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point >> 10 == 0x36 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ffU) << 10 | (unit(at) & 0x3ffU));
    }
    append_utf8(text, point);
  }
  return text;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  return lines;
}

}  // namespace tensorpass
