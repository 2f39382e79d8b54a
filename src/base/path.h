// The UTF-8 paths that the project passes around, and std::filesystem's.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tensorpass {

inline std::filesystem::path native_path(std::string_view utf8) { return std::u8string(utf8.begin(), utf8.end()); }

inline std::string utf8_path(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

inline std::string file_name(std::string_view path) { return utf8_path(native_path(path).filename()); }

// It starts the name of a pass, a scene or a shader that needs no file.
inline constexpr std::string_view kBuiltinPrefix = "builtin:";
inline bool is_builtin(std::string_view path) { return path.starts_with(kBuiltinPrefix); }

}  // namespace tensorpass
