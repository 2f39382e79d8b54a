// Parses sizes and named paths.
#include "apps/options.h"

#include <fmt/ranges.h>

#include <charconv>

#include "kit/files/error.h"
#include "kit/files/path.h"

namespace app {
namespace {

constexpr uint32_t kLargestSide = 65536;

// 0 if the text is not a side's length.
uint32_t parse_side(std::string_view text) {
  uint32_t side = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), text.data() + text.size(), side).ptr == end && side <= kLargestSide ? side : 0;
}

}  // namespace

Size parse_size(std::string_view text) {
  const size_t cross = text.find_first_of("xX");
  const Size size{parse_side(text.substr(0, cross)), cross == text.npos ? 0 : parse_side(text.substr(cross + 1))};
  if (size.width == 0 || size.height == 0) {
    kit::refuse("'{}' is not a size\n  write WIDTHxHEIGHT, such as 1920x1080, with each from 1 to {}", text,
                kLargestSide);
  }
  return size;
}

NamedPath parse_named_path(const std::string& text, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (text.size() > name.size() + 1 && text.starts_with(name + "=")) return {name, text.substr(name.size() + 1)};
  }
  const size_t separator = text.find_first_of("=/\\");
  std::error_code ignored;
  if (separator != text.npos && text[separator] == '=' && !std::filesystem::exists(kit::to_path(text), ignored)) {
    if (separator + 1 == text.size()) kit::refuse("'{}' has no file after the '='", text);
    kit::refuse("'{}' in '{}' names nothing here\n  the names are: {}", text.substr(0, separator), text,
                fmt::join(names, ", "));
  }
  return {"", text};
}

}  // namespace app
