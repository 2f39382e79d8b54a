// Shows the pictures and what lies over them, and turns the mouse on them into moves of the camera and the wipe.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "apps/viewer/navigation.h"
#include "apps/viewer/window/views.h"
#include "apps/viewer/window/widgets.h"

namespace viewer {
namespace {

constexpr ImU32 kShade = IM_COL32(22, 24, 29, 240), kInk = IM_COL32(235, 238, 243, 255);
constexpr ImGuiWindowFlags kFixed = ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoNav;

// Where the pictures are, in ImGui's units.
struct Placement {
  ImVec2 corner, size;

  ImVec2 at(float x, float y) const { return corner + size * ImVec2(x, y); }
  // The inverse of at().
  ImVec2 share(ImVec2 point) const { return (point - corner) / size; }
};

// A picture that all but fills the room keeps its own pixels. Any other is scaled to fit.
Placement place(const Report& report, ImVec2 room) {
  ImVec2 pixels(1, 1);
  for (const SideReport& side : report.sides) {
    if (!side.picture || static_cast<float>(side.picture->shown.width) < pixels.x) continue;
    pixels = {static_cast<float>(side.picture->shown.width), static_cast<float>(side.picture->shown.height)};
  }
  const ImVec2 own = pixels / ImGui::GetIO().DisplayFramebufferScale;
  const float fit = std::min(room.x / own.x, room.y / own.y);
  const ImVec2 size = own * (fit >= 1 && fit < 1.05F ? 1 : fit), margin = (room - size) / 2;
  return {{std::floor(margin.x), std::floor(margin.y)}, size};
}

// `pivot` is the point of the label that lies at `anchor`: (0, 0) is its top left.
void draw_label(const std::string& words, ImVec2 anchor, ImVec2 pivot, float room, ImU32 color = kInk) {
  if (words.empty()) return;
  const ImVec2 padding(em(0.5F), em(0.25F));
  const float width = std::max(room - em(2), em(4));
  const ImVec2 size = ImGui::CalcTextSize(words.c_str(), nullptr, false, width) + padding * 2;
  const ImVec2 corner = anchor - size * pivot;
  ImGui::GetWindowDrawList()->AddRectFilled(corner, corner + size, kShade, em(0.3F));
  ImGui::GetWindowDrawList()->AddText(nullptr, 0, corner + padding, color, words.c_str(), nullptr, width);
}

void draw_side(const Session& session, Window& window, const Placement& placement, size_t side, float from, float to) {
  const std::shared_ptr<const Picture>& picture = session.report().sides[side].picture;
  if (!picture) return;
  const ImTextureID texture = window.texture(side, {picture, &picture->shown});
  ImGui::GetWindowDrawList()->AddImage(texture, placement.at(from, 0), placement.at(to, 1), {from, 0}, {to, 1});
}

void draw_divider(const Placement& placement, float share) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 middle = placement.at(share, 0.5F);
  list.AddRectFilled(placement.at(share, 0) - ImVec2(1, 0), placement.at(share, 1) + ImVec2(1, 0), kInk);
  list.AddCircleFilled(middle, em(0.8F), kShade);
  for (const size_t side : {kA, kB}) {
    const float way = side == kA ? -1 : 1;
    list.AddTriangleFilled(middle + ImVec2(way * em(0.6F), 0), middle + ImVec2(way * em(0.15F), way * em(0.33F)),
                           middle + ImVec2(way * em(0.15F), -way * em(0.33F)), kSideColors[side]);
  }
}

void draw_pictures(const Session& session, Window& window, const Placement& placement, ImVec2 room) {
  const Controls& controls = session.controls;
  const std::shared_ptr<const Figures>& figures = session.report().figures;
  const float margin = em(0.6F);
  const auto name = [&](size_t side) {
    const float right = side == kA ? 0 : 1;
    draw_label(fmt::format("{}: {}", kSideNames[side], session.describe(side)),
               {std::lerp(margin, room.x - margin, right), margin}, {right, 0}, room.x / 2, kSideColors[side]);
  };
  if (controls.display == Display::HeatMap && figures) {
    ImGui::GetWindowDrawList()->AddImage(window.texture(kSideNames.size(), {figures, &figures->heat_map}),
                                         placement.at(0, 0), placement.at(1, 1));
  } else if (controls.display == Display::Wipe) {
    draw_side(session, window, placement, kA, 0, controls.wipe);
    draw_side(session, window, placement, kB, controls.wipe, 1);
    draw_divider(placement, controls.wipe);
  } else {
    draw_side(session, window, placement, session.visible_side(), 0, 1);
    return name(session.visible_side());
  }
  name(kA);
  name(kB);
}

constexpr int kLensRadius = 10;  // in pixels of the sharpest picture

size_t pixel_at(const kit::Image& image, ImVec2 share) {
  const auto along = [](float part, uint32_t side) {
    return std::min<size_t>(static_cast<size_t>(part * static_cast<float>(side)), side - 1);
  };
  return along(share.y, image.height) * image.width + along(share.x, image.width);
}

bool is_inside(ImVec2 share) { return share.x >= 0 && share.y >= 0 && share.x < 1 && share.y < 1; }

// `centre` is a pixel's, and `step` the distance to the next, both as shares of the picture.
void draw_lens(const kit::Image& image, ImVec2 centre, ImVec2 step, ImU32 color) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const float fitting = (ImGui::GetIO().DisplaySize.x - em(3)) / (3 * (2 * kLensRadius + 1));  // three lenses
  const float side = std::max(std::min(std::round(em(0.5F)), std::floor(fitting)), 2.0F);
  const ImVec2 cell(side, side), corner = ImGui::GetCursorScreenPos();
  for (int y = 0; y <= 2 * kLensRadius; ++y) {
    for (int x = 0; x <= 2 * kLensRadius; ++x) {
      const ImVec2 index(static_cast<float>(x), static_cast<float>(y));
      const ImVec2 share = centre + (index - ImVec2(kLensRadius, kLensRadius)) * step;
      if (!is_inside(share)) continue;
      const auto* rgba = reinterpret_cast<const uint8_t*>(&image.data[pixel_at(image, share) * 4]);
      list.AddRectFilled(corner + index * cell, corner + index * cell + cell, IM_COL32(rgba[0], rgba[1], rgba[2], 255));
    }
  }
  list.AddRect(corner + cell * kLensRadius - ImVec2(1, 1), corner + cell * (kLensRadius + 1) + ImVec2(1, 1), color);
  ImGui::Dummy(cell * (2 * kLensRadius + 1));
}

std::string values_at(const Texels& texels, ImVec2 share) {
  std::vector<float> values;
  for (uint32_t channel = 0; channel < texels.channels; ++channel)
    values.push_back(texels.at(pixel_at(texels.stored, share), channel));
  return fmt::format("{:.3g}", fmt::join(values, "  "));
}

// A tooltip above or below the pointer, which slides so as to stay inside the window.
bool begin_by_pointer() {
  const ImVec2 pointer = ImGui::GetMousePos(), share = pointer / ImGui::GetIO().DisplaySize;
  const bool above = share.y > 0.5F;
  ImGui::SetNextWindowPos(pointer + ImVec2(0, em(above ? -1.5F : 1.5F)), ImGuiCond_Always,
                          {share.x, above ? 1.0F : 0.0F});
  return ImGui::BeginTooltip();
}

void draw_magnifier(const Session& session, const Placement& placement) {
  const Report& report = session.report();
  const ImVec2 share = placement.share(ImGui::GetMousePos());
  ImVec2 pixels;
  for (const SideReport& side : report.sides) {
    if (side.picture)
      pixels = {std::max(pixels.x, static_cast<float>(side.picture->shown.width)),
                std::max(pixels.y, static_cast<float>(side.picture->shown.height))};
  }
  if (pixels.x == 0 || !is_inside(share) || !begin_by_pointer()) return;
  const ImVec2 pixel(std::floor(share.x * pixels.x), std::floor(share.y * pixels.y));
  const ImVec2 step = ImVec2(1, 1) / pixels, centre = (pixel + ImVec2(0.5F, 0.5F)) * step;
  const auto column = [&](const kit::Image& image, ImU32 color, const std::string& caption) {
    ImGui::BeginGroup();
    draw_lens(image, centre, step, color);
    ImGui::TextColored(ImGui::ColorConvertU32ToFloat4(color), "%s", caption.c_str());
    ImGui::EndGroup();
    ImGui::SameLine();
  };
  ImGui::TextDisabled("x %.0f, y %.0f", pixel.x, pixel.y);
  for (const size_t side : {kA, kB}) {
    const std::shared_ptr<const Picture>& picture = report.sides[side].picture;
    if (picture) column(picture->shown, kSideColors[side], values_at(*picture->texels, centre));
  }
  if (session.controls.display == Display::HeatMap && report.figures) column(report.figures->heat_map, kInk, "FLIP");
  ImGui::EndTooltip();
}

void follow_mouse(Session& session, const Placement& placement) {
  Controls& controls = session.controls;
  const ImGuiIO& io = ImGui::GetIO();
  const auto near_divider = [&](ImVec2 point) {
    return controls.display == Display::Wipe && std::abs(point.x - placement.at(controls.wipe, 0).x) < em(0.8F);
  };
  bool& wiping = *ImGui::GetStateStorage()->GetBoolRef(ImGui::GetItemID());
  if (!ImGui::IsItemActive() || ImGui::IsItemActivated()) wiping = ImGui::IsItemHovered() && near_divider(io.MousePos);
  if (wiping) ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeEW);

  const glm::vec2 drag = glm::vec2(io.MouseDelta.x, io.MouseDelta.y) / placement.size.y;
  if (ImGui::IsItemActive() && !ImGui::IsItemActivated() && drag != glm::vec2(0)) {
    const auto move = !ImGui::IsMouseDown(ImGuiMouseButton_Left) || io.KeyShift ? pan : controls.flying ? look : orbit;
    if (wiping) {
      controls.wipe = std::clamp(placement.share(io.MousePos).x, 0.0F, 1.0F);
    } else {
      session.move_camera([&](const render::Camera& camera) { return move(camera, drag); });
    }
  }
  if (!ImGui::IsItemHovered() || io.MouseWheel == 0) return;
  if (controls.flying) {
    controls.flying_speed =
        std::clamp(controls.flying_speed * std::pow(1.25F, io.MouseWheel), kSlowestFlight, kFastestFlight);
  } else {
    session.move_camera([&](const render::Camera& camera) { return dolly(camera, io.MouseWheel); });
  }
}

void draw_message(Session& session, const Message& message) {
  ImGui::PushStyleColor(ImGuiCol_ChildBg, message.is_error ? kErrorColor : kWarningColor);
  ImGui::BeginChild(ImGui::GetID(message.text.c_str()), {},
                    ImGuiChildFlags_AutoResizeY | ImGuiChildFlags_AlwaysUseWindowPadding, ImGuiWindowFlags_NoNav);
  if (ImGui::SmallButton("Close")) session.dismiss(message.text);
  ImGui::SameLine();
  if (ImGui::SmallButton("Copy")) ImGui::SetClipboardText(message.text.c_str());
  ImGui::SameLine();
  text(message.text);
  ImGui::EndChild();
  ImGui::PopStyleColor();
}

void draw_messages(Session& session, ImVec2 room) {
  const std::vector<Message> messages = session.messages();
  if (messages.empty()) return;
  const float margin = em(0.6F), width = std::max(room.x - 2 * margin, em(8));
  ImGui::SetNextWindowPos({margin, em(2.7F)});
  ImGui::SetNextWindowSizeConstraints({width, 0}, {width, std::max(room.y / 2, em(4))});
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, ImVec2(0, 0));
  ImGui::Begin("messages", nullptr,
               (kFixed & ~ImGuiWindowFlags_NoScrollbar) | ImGuiWindowFlags_AlwaysAutoResize |
                   ImGuiWindowFlags_NoBackground | ImGuiWindowFlags_NoFocusOnAppearing);
  ImGui::PopStyleVar();
  for (const Message& message : messages) draw_message(session, message);
  ImGui::End();
}

}  // namespace

void draw_canvas(Session& session, Window& window, ImVec2 size) {
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(size);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, ImVec2(0, 0));
  ImGui::Begin("canvas", nullptr,
               kFixed | ImGuiWindowFlags_NoBackground | ImGuiWindowFlags_NoBringToFrontOnFocus |
                   ImGuiWindowFlags_NoScrollWithMouse);
  ImGui::PopStyleVar();
  const Placement placement = place(session.report(), size);
  ImGui::InvisibleButton(
      "picture", size,
      ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight | ImGuiButtonFlags_MouseButtonMiddle);
  const bool magnified = session.controls.magnifier && ImGui::IsItemHovered();
  follow_mouse(session, placement);
  try {
    draw_pictures(session, window, placement, size);
  } catch (const std::exception& error) {  // a picture may be too large for the window's device
    session.show_error(error.what());
  }
  const std::string figures = session.figures();
  draw_label(figures, {size.x / 2, size.y - em(0.6F)}, {0.5F, 1}, size.x);
  draw_label(session.status(), {size.x / 2, size.y - em(figures.empty() ? 0.6F : 2.4F)}, {0.5F, 1}, size.x);
  if (magnified) draw_magnifier(session, placement);
  ImGui::End();
  draw_messages(session, size);
}

}  // namespace viewer
