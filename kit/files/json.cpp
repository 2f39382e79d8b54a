// Tidies JSON, and parses it into values that know their lines.
#include "kit/files/json.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <sstream>

#include "base/limits.h"
#include "base/path.h"
#include "base/spelling.h"
#include "base/text.h"

namespace kit {
namespace {

namespace limits = tensorpass::limits;
using Kind = JsonValue::Kind;
using tensorpass::ascii_lowercase;

bool starts_with_escape(std::string_view text) {
  if (text.size() < 2) return false;
  if (text[1] != 'u') return std::string_view("\"\\/bfnrt").find(text[1]) != std::string_view::npos;
  return text.size() >= 6 && text.substr(2, 4).find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

// Copies the string that opens `rest`, with each backslash that starts no escape doubled. Gives its length.
size_t copy_string(std::string_view rest, std::string& tidy) {
  size_t at = 0;
  do {
    const bool is_backslash = rest[at] == '\\';
    const size_t length = is_backslash && starts_with_escape(rest.substr(at)) ? 2 : 1;
    tidy.append(is_backslash && length == 1 ? "\\\\" : rest.substr(at, length));
    at += length;
  } while (at < rest.size() && rest[at] != '"');
  if (at < rest.size()) tidy += rest[at++];
  return at;
}

// Builds the tree. The parser reads from `stream`, whose position gives the line.
class TreeBuilder : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(const std::string& text, std::string_view name) : stream_(text), name_(name) {}

  JsonValue build() {
    nlohmann::json::sax_parse(stream_, this);
    return std::move(root_);
  }

  bool null() override { return add(Kind::Null); }
  bool boolean(bool value) override { return add(Kind::Flag, value ? 1 : 0); }
  bool number_integer(int64_t value) override { return add(Kind::Number, static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return add(Kind::Number, static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*digits*/) override { return add(Kind::Number, value); }
  bool string(std::string& value) override { return add(Kind::Text, 0, value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*count*/) override { return add(Kind::Object); }
  bool start_array(size_t /*count*/) override { return add(Kind::List); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    open_.back()->children.push_back({.key = name.substr(0, kLongestKey), .place = place()});
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
    kit::refuse("{}: this is not JSON: {:.200}", place(), cause);
  }

 private:
  static constexpr size_t kLongestKey = 100;  // a list's items each hold a copy

  // The parser has read one character past a number, which may be a line end.
  std::string place() {
    const auto read = static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < read; ++counted_) line_ += stream_.view()[counted_] == '\n' ? 1 : 0;
    return fmt::format("{}:{}", name_, line_);
  }

  JsonValue& next_value() {
    if (open_.empty()) return root_ = {.place = place()};
    JsonValue& parent = *open_.back();
    if (parent.kind == Kind::List) parent.children.push_back({.key = parent.key, .place = place()});
    return parent.children.back();
  }

  bool add(Kind kind, double number = 0, std::string_view text = {}) {
    JsonValue& value = next_value();
    if (++count_ > limits::kTextValues) value.refuse(fmt::format("past the limit of {} values", limits::kTextValues));
    value.kind = kind;
    value.number = number;
    value.text = text;
    if (kind == Kind::List || kind == Kind::Object) open_.push_back(&value);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::istringstream stream_;
  std::string_view name_;
  JsonValue root_;
  std::vector<JsonValue*> open_;
  size_t counted_ = 0, line_ = 1, count_ = 0;
};

void expect(const JsonValue& value, bool condition, std::string_view what) {
  if (condition) return;
  value.refuse(value.key.empty() ? fmt::format("this must be {}", what)
                                 : fmt::format("'{}' must be {}", value.key, what));
}

bool same_word(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ascii_lowercase(a) == ascii_lowercase(b);
}

size_t index_among(JsonValue::Names names, std::string_view given) {
  return std::ranges::find_if(names, [&](std::string_view name) { return same_word(name, given); }) - names.begin();
}

}  // namespace

bool JsonValue::as_flag() const {
  expect(*this, kind == Kind::Flag, "true or false");
  return number != 0;
}

double JsonValue::as_number() const {
  expect(*this, kind == Kind::Number && std::abs(number) < 3e38, "a finite number");
  return number;
}

int64_t JsonValue::as_integer(int64_t least, int64_t most) const {
  const bool is_whole = kind == Kind::Number && number == std::floor(number) && std::abs(number) < 9e18;
  const int64_t integer = is_whole ? static_cast<int64_t>(number) : 0;
  expect(*this, is_whole && integer >= least && integer <= most,
         fmt::format("a whole number from {} to {}", least, most));
  return integer;
}

std::vector<double> JsonValue::as_numbers(size_t count) const {
  expect(*this, kind == Kind::List && children.size() == count, fmt::format("a list of {} numbers", count));
  std::vector<double> numbers;
  for (const JsonValue& child : children) numbers.push_back(child.as_number());
  return numbers;
}

const std::string& JsonValue::as_text() const {
  expect(*this, kind == Kind::Text && text.find('\0') == std::string::npos, "text in quotes");
  return text;
}

std::string JsonValue::as_path(const std::string& beside) const {
  expect(*this, !as_text().empty(), "a path");
  return tensorpass::utf8_path(tensorpass::native_path(beside).parent_path() /
                               tensorpass::native_path(path_from_json(text)));
}

size_t JsonValue::as_choice(Names names) const {
  const size_t index = index_among(names, as_text());
  if (index == names.size())
    refuse(fmt::format("'{}' cannot be \"{}\"{}", key, text, tensorpass::suggest(text, names)));
  return index;
}

std::span<const JsonValue> JsonValue::as_list() const {
  expect(*this, kind == Kind::List, "a list");
  return children;
}

void JsonValue::allow_only(Names keys) const {
  expect(*this, kind == Kind::Object, "an object");
  std::vector<bool> seen(keys.size());
  for (const JsonValue& child : children) {
    const size_t index = index_among(keys, child.key);
    if (index == keys.size()) {
      child.refuse(fmt::format("unknown key '{}'{}", child.key, tensorpass::suggest(child.key, keys)));
    }
    if (seen[index]) child.refuse(fmt::format("'{}' is given twice", child.key));
    seen[index] = true;
  }
}

const JsonValue* JsonValue::find(std::string_view name) const {
  expect(*this, kind == Kind::Object, "an object");
  const auto found = std::ranges::find_if(children, [&](const JsonValue& child) { return same_word(child.key, name); });
  return found == children.end() || found->kind == Kind::Null ? nullptr : &*found;
}

const JsonValue& JsonValue::require(std::string_view name) const {
  const JsonValue* child = find(name);
  if (child == nullptr) refuse(fmt::format("'{}' is missing", name));
  return *child;
}

void JsonValue::refuse(std::string_view message) const { kit::refuse("{}: {}", place, message); }

JsonValue parse_json(std::span<const std::byte> bytes, std::string_view name) {
  std::string text;
  try {
    text = tidy_json(bytes);
  } catch (const InputError& error) {
    refuse("{}: {}", name, error.what());
  }
  return TreeBuilder(text, name).build();
}

JsonValue read_json(const std::string& path) { return parse_json(read_file(path, limits::kTextBytes), path); }

std::string tidy_json(std::span<const std::byte> bytes) {
  const std::string text = tensorpass::to_utf8(as_text(bytes));
  std::string tidy;
  tidy.reserve(text.size());
  int64_t depth = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const char letter = rest[0];
    if (letter == '"') {
      rest.remove_prefix(copy_string(rest, tidy));
      continue;
    }
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > limits::kTextDepth) {
      refuse("its lists and objects nest past the limit of {} deep", limits::kTextDepth);
    }
    tidy += letter == '\r' ? '\n' : letter;
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
  return tidy;
}

std::string path_from_json(std::string_view text) {
  constexpr std::string_view kControls = "\b\f\n\r\t";
  constexpr std::string_view kLetters = "bfnrt";
  std::string path;
  for (const char letter : text) {
    const size_t control = kControls.find(letter);
    path += letter == '\\' || control != std::string_view::npos ? '/' : letter;
    if (control != std::string_view::npos) path += kLetters[control];
  }
  return path;
}

}  // namespace kit
