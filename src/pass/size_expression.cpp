// A parser by recursive descent.
#include "pass/size_expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/spelling.h"

namespace tensorpass {
namespace {

constexpr size_t kLongestSize = 200;  // in letters, which bounds the recursion and the polynomial

class SizeParser {
 public:
  SizeParser(const Setting& setting, std::span<const RoutineTensor> inputs)
      : setting_(setting), inputs_(inputs), rest_(setting.as_text()) {}

  Dim parse() {
    if (rest_.size() > kLongestSize) refuse(fmt::format("it is longer than {} letters", kLongestSize));
    Dim value = sum();
    skip_blanks();
    if (!rest_.empty()) refuse(fmt::format("\"{}\" is not understood", rest_));
    return value;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    setting_.refuse(fmt::format("'{}' cannot be \"{}\": {}", setting_.key, setting_.text, reason));
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }
  bool take(char letter) {
    skip_blanks();
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void expect(char letter) {
    if (!take(letter)) refuse(fmt::format("a '{}' is missing", letter));
  }

  Dim sum() {
    for (Dim value = product();;) {
      if (take('+')) {
        value = value + product();
      } else if (take('-')) {
        value = value - product();
      } else {
        return value;
      }
    }
  }

  Dim product() {
    for (Dim value = factor();;) {
      if (take('*')) {
        value = value * factor();
      } else if (take('/')) {
        const Dim divisor = factor();
        if (divisor == 0) refuse("it divides by zero");
        value = floor_div(value, divisor);
      } else {
        return value;
      }
    }
  }

  std::optional<int32_t> number() {
    skip_blanks();
    int32_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) return std::nullopt;
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    return value;
  }

  Dim factor() {
    if (take('(')) {
      Dim value = sum();
      expect(')');
      return value;
    }
    if (const auto value = number()) return *value;
    const std::string_view name = rest_.substr(0, rest_.find_first_of("+-*/()[] \t"));
    rest_.remove_prefix(name.size());
    if (inputs_.empty()) refuse("there is no input to take a size from");
    return take('[') ? input_axis(name) : named_extent(name);
  }

  Dim named_extent(std::string_view name) const {
    constexpr std::array<std::string_view, 4> kNames{"batch", "channels", "height", "width"};
    for (size_t index = 0; index < kNames.size(); ++index) {
      if (ascii_lowercase(name) == kNames[index]) return Dim::symbol(static_cast<int>(index));
    }
    refuse(fmt::format("\"{}\" is not a size{}", name, suggest(name, kNames)));
  }

  Dim input_axis(std::string_view name) {
    const auto input = std::ranges::find(inputs_, name, &RoutineTensor::name);
    if (input == inputs_.end()) refuse(fmt::format("there is no input '{}'", name));
    const int32_t axis = number().value_or(kMostRoutineAxes);
    if (axis >= kMostRoutineAxes) refuse(fmt::format("an axis is a number from 0 to {}", kMostRoutineAxes - 1));
    expect(']');
    return input_extent_symbol(static_cast<int>(input - inputs_.begin()), axis);
  }

  const Setting& setting_;
  std::span<const RoutineTensor> inputs_;
  std::string_view rest_;
};

}  // namespace

Dim read_size(const Setting& setting, std::span<const RoutineTensor> inputs) {
  if (setting.kind != Setting::Kind::Text) return setting.as_integer(0, int64_t{1} << 32);
  return SizeParser(setting, inputs).parse();
}

}  // namespace tensorpass
