// The settings in a pass file, each with the line that it came from, and the words that they may hold.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensorpass {

inline constexpr int64_t kPassFileVersion = 1;

// In the order of their enumerations.
inline constexpr std::array<std::string_view, 3> kPortKindNames{"image", "buffer", "parameter"};
inline constexpr std::array<std::string_view, 3> kContentNames{"color", "normal", "data"};
inline constexpr std::array<std::string_view, 2> kLayoutNames{"nchw", "nhwc"};
inline constexpr std::array<std::string_view, 6> kTransferNames{"linear", "srgb", "log", "reinhard", "pu", "pq"};
inline constexpr std::array<std::string_view, 2> kDepthRangeNames{"standard", "reversed"};
inline constexpr std::array<std::string_view, 3> kMotionUnitNames{"pixels", "uv", "ndc"};
inline constexpr std::array<std::string_view, 4> kPaddingNames{"zero", "edge", "reflect", "wrap"};
inline constexpr std::array<std::string_view, 3> kJitterUseNames{"ignore", "add", "remove"};
// For false, then true.
inline constexpr std::array<std::string_view, 2> kDirectionNames{"backward", "forward"};
inline constexpr std::array<std::string_view, 2> kFilterNames{"linear", "cubic"};
inline constexpr std::array<std::string_view, 2> kOutsideNames{"edge", "zero"};

using Keys = std::vector<std::string_view>;

// A TOML value. Each as_ function fails with InvalidInput, naming the file, the line and the key, on any other kind.
struct Setting {
  enum class Kind : uint8_t { Flag, Number, Text, List, Table, Other };

  Kind kind = Kind::Table;
  std::string key;
  std::string place;  // "file:line"
  double number = 0;  // 0 or 1 for a Flag
  std::string text;
  std::vector<Setting> children;  // in the file's order

  bool as_flag() const;
  float as_number() const;
  float as_positive() const;
  int64_t as_integer(int64_t least, int64_t most) const;
  const std::string& as_text() const;
  // Anything but a list counts as a list of one.
  std::span<const Setting> as_list() const;
  std::span<const Setting> as_table() const;
  // The index of the text among the names, in any letter case.
  size_t as_choice(std::span<const std::string_view> names) const;

  // Keys match in any letter case. Null if there is none.
  const Setting* find(std::string_view name) const;
  const Setting& require(std::string_view name) const;
  void allow_only(std::span<const std::string_view> keys) const;

  [[noreturn]] void refuse(const std::string& message) const;
};

// These two leave `value` alone if the table lacks the key.
template <typename Enum>
void read_choice(const Setting& table, std::string_view key, std::span<const std::string_view> names, Enum& value) {
  if (const Setting* setting = table.find(key)) value = static_cast<Enum>(setting->as_choice(names));
}
inline void read_flag(const Setting& table, std::string_view key, bool& value) {
  if (const Setting* setting = table.find(key)) value = setting->as_flag();
}

// Takes UTF-8 or UTF-16, with any line ends, and reads a backslash in a path as a separator.
Setting parse_settings(std::string_view bytes, const std::string& file_name);

}  // namespace tensorpass
