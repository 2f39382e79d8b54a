// Conversions between the kit's UTF-8 strings and the standard library's paths.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kit {

inline std::filesystem::path to_path(std::string_view utf8) { return std::u8string(utf8.begin(), utf8.end()); }

inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace kit
