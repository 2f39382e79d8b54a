// The viewer's look, and the small controls that its panels share.
#pragma once

#include <imgui.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace viewer {

inline constexpr std::array<ImU32, 2> kSideColors{IM_COL32(255, 184, 77, 255), IM_COL32(92, 190, 255, 255)};
constexpr ImU32 kErrorColor = IM_COL32(122, 30, 36, 255), kWarningColor = IM_COL32(98, 76, 22, 255);

// `scale` is the monitor's.
void apply_style(float scale);

// A length in heights of the font.
inline float em(float count) { return count * ImGui::GetFontSize(); }

// These show the text as it is, whatever '%' or "##" it holds.
void text(std::string_view words);
void faint_text(std::string_view words);
// Of the item before it.
void tooltip(std::string_view words);
bool choice(const std::string& words, bool chosen);
bool checkbox(const std::string& words, bool& value);

// Writes a label in the left column, and gives the rest of the row to the next item.
void row(std::string_view label);

// These fill a row, and say whether they changed the value.
bool combo(const char* label, size_t& index, std::span<const std::string_view> names);
bool slider(const char* label, float& value, float least, float most, const char* format = "%.2f",
            ImGuiSliderFlags flags = 0);
bool slider(const char* label, uint32_t& value, uint32_t least, uint32_t most);

template <typename Enum>
void enum_combo(const char* label, Enum& value, std::span<const std::string_view> names) {
  auto index = static_cast<size_t>(value);
  if (combo(label, index, names)) value = static_cast<Enum>(index);
}

// One of `count` buttons that share a row, of which the chosen one is lit.
bool segment(const char* label, bool chosen, size_t index, size_t count);

// A field for a path, which is given once Enter is pressed; empty until then.
std::string path_field(const char* hint);

}  // namespace viewer
