// Parses TOML as people save it into settings, and checks their kinds.
#include "pass/pass_file_settings.h"

// toml++ asserts, or with NDEBUG assumes, things that a malformed file makes false. Its checks then report them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "base/toml_text.h"

namespace tensorpass {
namespace {

constexpr size_t kLongestListKey = 1000;  // each item holds a copy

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
    for (const toml::node& child : *array)
      setting.children.push_back(to_setting(child, key.substr(0, kLongestListKey), file_name));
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
    return to_setting(toml::parse(tidy_toml(bytes, file_name)), "", file_name);
  } catch (const toml::parse_error& error) {
    fail(ErrorCode::InvalidInput, "{}:{}: this is not TOML: {}", file_name, error.source().begin.line,
         error.description());
  }
}

}  // namespace tensorpass
