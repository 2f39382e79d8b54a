// Styles ImGui, and lays out rows of controls.
#include "apps/viewer/window/widgets.h"

#include <imgui_stdlib.h>
#include <implot.h>

#include <filesystem>

namespace viewer {
namespace {

constexpr float kFontSize = 15;

// The system's, since ImGui's own has only Latin letters and one size.
void load_font() {
  for (const char* path :
       {"/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf", "/usr/share/fonts/dejavu-sans-fonts/DejaVuSans.ttf",
        "/usr/share/fonts/TTF/DejaVuSans.ttf", "/usr/share/fonts/noto/NotoSans-Regular.ttf",
        "/usr/share/fonts/google-noto/NotoSans-Regular.ttf", "C:/Windows/Fonts/segoeui.ttf"}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) &&
        ImGui::GetIO().Fonts->AddFontFromFileTTF(path, kFontSize) != nullptr)
      return;
  }
}

void paint(std::initializer_list<ImGuiCol> parts, ImU32 color) {
  for (const ImGuiCol part : parts) ImGui::GetStyle().Colors[part] = ImGui::ColorConvertU32ToFloat4(color);
}

void write_over(ImVec2 corner, const std::string& words) {
  ImGui::GetWindowDrawList()->AddText(corner, ImGui::GetColorU32(ImGuiCol_Text), words.c_str());
}

}  // namespace

void apply_style(float scale) {
  load_font();
  ImGuiStyle& style = ImGui::GetStyle();
  style.WindowPadding = {10, 10};
  style.FramePadding = {6, 3};
  style.ItemSpacing = {6, 5};
  style.FrameRounding = style.GrabRounding = style.PopupRounding = style.ChildRounding = style.TabRounding = 4;
  style.WindowBorderSize = 0;
  style.ScrollbarSize = 10;
  style.ScaleAllSizes(scale);
  style.FontSizeBase = kFontSize;
  style.FontScaleDpi = scale;
  paint({ImGuiCol_Text}, IM_COL32(226, 229, 235, 255));
  paint({ImGuiCol_TextDisabled}, IM_COL32(140, 147, 160, 255));
  paint({ImGuiCol_WindowBg, ImGuiCol_PopupBg, ImGuiCol_ScrollbarBg}, IM_COL32(29, 32, 38, 255));
  paint({ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_Tab}, IM_COL32(47, 52, 62, 255));
  paint({ImGuiCol_Border, ImGuiCol_Separator}, IM_COL32(62, 68, 80, 255));
  paint({ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_ButtonHovered, ImGuiCol_HeaderHovered,
         ImGuiCol_TabHovered},
        IM_COL32(66, 75, 92, 255));
  paint({ImGuiCol_ButtonActive, ImGuiCol_Header, ImGuiCol_HeaderActive, ImGuiCol_TabSelected, ImGuiCol_SliderGrab},
        IM_COL32(58, 104, 168, 255));
  paint({ImGuiCol_CheckMark, ImGuiCol_SliderGrabActive}, IM_COL32(112, 168, 245, 255));
  ImPlot::GetStyle().PlotPadding = {4, 6};
  ImPlot::GetStyle().Colors[ImPlotCol_FrameBg] = {0, 0, 0, 0};
}

void text(std::string_view words) {
  ImGui::PushTextWrapPos();
  ImGui::TextUnformatted(words.data(), words.data() + words.size());
  ImGui::PopTextWrapPos();
}

void faint_text(std::string_view words) {
  ImGui::PushStyleColor(ImGuiCol_Text, ImGui::GetColorU32(ImGuiCol_TextDisabled));
  text(words);
  ImGui::PopStyleColor();
}

void tooltip(std::string_view words) {
  if (ImGui::IsItemHovered() && !ImGui::IsItemActive())
    ImGui::SetTooltip("%.*s", static_cast<int>(words.size()), words.data());
}

bool choice(const std::string& words, bool chosen) {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  ImGui::PushID(static_cast<int>(ImGui::GetCursorPosY()));
  const bool pressed = ImGui::Selectable(
      "##choice", chosen, 0, {std::max(ImGui::CalcTextSize(words.c_str()).x, ImGui::GetContentRegionAvail().x), 0});
  ImGui::PopID();
  write_over(corner, words);
  return pressed;
}

bool checkbox(const std::string& words, bool& value) {
  const bool changed = ImGui::Checkbox("##box", &value);
  ImGui::SameLine();
  ImGui::TextUnformatted(words.c_str());
  return changed;
}

void row(std::string_view label) {
  const float column = ImGui::GetCursorPosX() + em(6.6F);
  ImGui::AlignTextToFramePadding();
  ImGui::TextUnformatted(label.data(), label.data() + label.size());
  if (ImGui::GetItemRectSize().x < em(6.4F)) {
    ImGui::SameLine();
    ImGui::SetCursorPosX(column);
  }
  ImGui::SetNextItemWidth(-FLT_MIN);
}

bool combo(const char* label, size_t& index, std::span<const std::string_view> names) {
  const size_t before = index;
  row(label);
  ImGui::PushID(label);
  if (ImGui::BeginCombo("##combo", std::string(names[index]).c_str())) {
    for (size_t each = 0; each < names.size(); ++each) {
      if (choice(std::string(names[each]), each == before)) index = each;
    }
    ImGui::EndCombo();
  }
  ImGui::PopID();
  return index != before;
}

bool slider(const char* label, float& value, float least, float most, const char* format, ImGuiSliderFlags flags) {
  row(label);
  ImGui::PushID(label);
  const bool changed =
      ImGui::SliderFloat("##slider", &value, least, most, format, flags | ImGuiSliderFlags_AlwaysClamp);
  ImGui::PopID();
  return changed;
}

bool slider(const char* label, uint32_t& value, uint32_t least, uint32_t most) {
  row(label);
  ImGui::PushID(label);
  const ImGuiSliderFlags scale = least > 0 && most / least >= 64 ? ImGuiSliderFlags_Logarithmic : ImGuiSliderFlags_None;
  const bool changed = ImGui::SliderScalar("##slider", ImGuiDataType_U32, &value, &least, &most, nullptr,
                                           scale | ImGuiSliderFlags_AlwaysClamp);
  ImGui::PopID();
  return changed;
}

bool segment(const char* label, bool chosen, size_t index, size_t count) {
  constexpr float kGap = 2;
  if (index > 0) ImGui::SameLine(0, kGap);
  const auto left = static_cast<float>(count - index);
  ImGui::PushStyleColor(ImGuiCol_Button, ImGui::GetColorU32(chosen ? ImGuiCol_ButtonActive : ImGuiCol_Button));
  ImGui::PushStyleColor(ImGuiCol_ButtonHovered,
                        ImGui::GetColorU32(chosen ? ImGuiCol_ButtonActive : ImGuiCol_ButtonHovered));
  const bool pressed = ImGui::Button(label, {(ImGui::GetContentRegionAvail().x + kGap) / left - kGap, 0});
  ImGui::PopStyleColor(2);
  return pressed;
}

std::string path_field(const char* hint) {
  std::string path;  // ImGui holds the text while it is typed
  ImGui::SetNextItemWidth(-FLT_MIN);
  ImGui::PushID(hint);
  const bool entered = ImGui::InputTextWithHint("##path", hint, &path, ImGuiInputTextFlags_EnterReturnsTrue);
  ImGui::PopID();
  return entered ? path : "";
}

}  // namespace viewer
