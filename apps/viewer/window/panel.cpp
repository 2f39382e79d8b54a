// The panel beside the picture: the comparison, and tabs for the set-up, the scene, the picker, the times and the keys.
#include <fmt/ranges.h>
#include <implot.h>
#include <glm/trigonometric.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/viewer/files.h"
#include "apps/viewer/window/views.h"
#include "apps/viewer/window/widgets.h"
#include "base/median.h"
#include "base/path.h"

namespace viewer {
namespace {

void draw_comparison(Session& session) {
  Controls& controls = session.controls;
  constexpr std::array kDisplays{"Single", "Wipe", "Flip", "Heat map"};
  for (size_t index = 0; index < kDisplays.size(); ++index) {
    const auto display = static_cast<Display>(index);
    if (segment(kDisplays[index], controls.display == display, index, kDisplays.size())) controls.display = display;
  }
  ImGui::Checkbox("Magnifier", &controls.magnifier);
  if (controls.display == Display::Flip) {
    ImGui::SameLine(em(10));
    ImGui::Checkbox("Alternate", &controls.alternate);
  }
  for (const size_t side : {kA, kB}) {
    ImGui::PushStyleColor(ImGuiCol_Text, controls.front == side ? IM_COL32_WHITE : kSideColors[side]);
    if (segment(side == kA ? "Set-up A" : "Set-up B", controls.front == side, side, 2)) controls.front = side;
    ImGui::PopStyleColor();
  }
  ImGui::Spacing();
}

// Both set-ups get the same light.
void draw_environment(Request& request, size_t front) {
  row("Environment");
  text(request.environment.empty() ? "the scene's own sky" : tensorpass::file_name(request.environment));
  if (!request.environment.empty() && ImGui::Button("Use the scene's own sky")) request.environment.clear();
  float intensity = request.setups[front].settings.environment_intensity;
  float degrees = glm::degrees(request.setups[front].settings.environment_rotation);
  const bool brightened = slider("Intensity", intensity, 0, 100, "%.2f", ImGuiSliderFlags_Logarithmic);
  if (!slider("Rotation", degrees, -180, 180, "%.0f°") && !brightened) return;
  for (Setup& setup : request.setups) {
    setup.settings.environment_intensity = intensity;
    setup.settings.environment_rotation = glm::radians(degrees);
  }
}

void draw_resolution(Request& request) {
  std::vector<std::optional<glm::uvec2>> sizes{std::nullopt,  {{480, 270}},   {{960, 540}},
                                               {{1280, 720}}, {{1920, 1080}}, {{3840, 2160}}};
  auto index = static_cast<size_t>(std::ranges::find(sizes, request.rendered_size) - sizes.begin());
  if (index == sizes.size()) sizes.push_back(request.rendered_size);
  std::vector<std::string> names;
  for (const auto& size : sizes) names.push_back(size ? fmt::format("{}x{}", size->x, size->y) : "follows the window");
  if (combo("Size", index, std::vector<std::string_view>(names.begin(), names.end())))
    request.rendered_size = sizes[index];
}

void draw_camera(Session& session, const SceneInfo& scene) {
  View& view = session.request.view;
  ImGui::SeparatorText("Camera");
  if (segment("Orbit", !session.controls.flying, 0, 3)) session.controls.flying = false;
  if (segment("Fly", session.controls.flying, 1, 3)) session.controls.flying = true;
  if (segment("Reset", false, 2, 3)) session.reset_camera();
  if (session.controls.flying)
    slider("Speed", session.controls.flying_speed, kSlowestFlight, kFastestFlight, "%.3f",
           ImGuiSliderFlags_Logarithmic);
  const render::Camera& camera = view.camera && !view.scene_camera ? *view.camera : session.report().camera;
  float degrees = glm::degrees(camera.vertical_fov);
  if (!camera.orthographic_half_height && slider("Field of view", degrees, 5, 120, "%.0f°")) {
    session.move_camera([&](render::Camera changed) {
      changed.vertical_fov = glm::radians(degrees);
      return changed;
    });
  }
  if (scene.cameras.empty()) return;
  std::vector<std::string_view> names{"free"};
  names.insert(names.end(), scene.cameras.begin(), scene.cameras.end());
  size_t index = view.scene_camera && *view.scene_camera < scene.cameras.size() ? *view.scene_camera + 1 : 0;
  if (combo("Follow", index, names))
    view.scene_camera = index == 0 ? std::nullopt : std::optional(static_cast<uint32_t>(index - 1));
}

void draw_animation(Session& session, const SceneInfo& scene) {
  if (scene.clips.empty()) return;
  View& view = session.request.view;
  Controls& controls = session.controls;
  ImGui::SeparatorText("Animation");
  if (segment(controls.playing ? "Pause" : "Play", controls.playing, 0, 3)) controls.playing = !controls.playing;
  if (segment("Step", false, 1, 3)) session.step_animation();
  if (segment("Loop", view.loop, 2, 3)) view.loop = !view.loop;
  const double duration = session.duration();
  auto seconds =
      static_cast<float>(view.seconds > duration && duration > 0 ? std::fmod(view.seconds, duration) : view.seconds);
  if (slider("Time", seconds, 0, static_cast<float>(duration), "%.2f s")) view.seconds = seconds;
  slider("Rate", controls.playing_speed, 0.05F, 4, "%.2fx", ImGuiSliderFlags_Logarithmic);
  for (uint32_t clip = 0; clip < scene.clips.size(); ++clip) {
    const bool chosen = std::ranges::find(view.clips, clip) != view.clips.end();
    if (!choice(fmt::format("{}  ({:.2f} s)", scene.clips[clip].name, scene.clips[clip].seconds), chosen)) continue;
    if (!ImGui::GetIO().KeyCtrl) view.clips.clear();
    if (std::erase(view.clips, clip) == 0) view.clips.push_back(clip);
  }
  if (scene.clips.size() > 1) faint_text("Ctrl+click plays several together.");
}

void draw_scene(Session& session) {
  const std::shared_ptr<const SceneInfo> scene = session.report().scene;
  const std::string path = path_field("Open a file: type its path, or drop it");
  if (!path.empty()) session.open({path});
  row("Scene");
  text(scene ? tensorpass::file_name(scene->path) : "none");
  draw_environment(session.request, session.controls.front);
  draw_resolution(session.request);
  ImGui::Checkbox("Reload files as they change", &session.request.hot_reload);
  if (segment("Screenshot", false, 0, 2)) session.save_screenshot();
  if (segment("Restart", false, 1, 2)) session.restart();
  tooltip("Load everything again, on a new device");
  if (!scene) return;
  draw_camera(session, *scene);
  draw_animation(session, *scene);
}

std::string format_shape(const std::vector<int64_t>& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(extent < 0 ? "?" : std::to_string(extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

// Of both sides, each once.
void draw_sources(Session& session) {
  Pick& pick = session.request.pick;
  std::set<std::string> images, passes;
  for (const SideReport& side : session.report().sides) {
    if (side.contents) images.insert(side.contents->images.begin(), side.contents->images.end());
  }
  for (const std::string& name : images) {
    if (choice(name, pick.pass.empty() && pick.name == name)) pick = {name};
  }
  for (const SideReport& side : session.report().sides) {
    if (!side.contents) continue;
    for (const PassInfo& pass : side.contents->passes) {
      if (pass.tensors.empty() || !passes.insert(pass.path).second) continue;
      ImGui::SeparatorText(("Tensors of " + tensorpass::file_name(pass.path)).c_str());
      for (const auto& [name, shape] : pass.tensors) {
        if (choice(name + "  " + format_shape(shape), pick.pass == pass.path && pick.name == name))
          pick = {name, pass.path};
      }
    }
  }
}

void draw_channel(Pick& pick, uint32_t count) {
  if (!pick.pass.empty()) {
    uint32_t channel = std::min(pick.channel.value_or(0), count - 1);
    if (slider("Channel", channel, 0, count - 1)) pick.channel = channel;
    ImGui::Checkbox("Channels come last", &pick.channels_last);
    return;
  }
  constexpr std::array<std::string_view, 5> kNames{"all", "red, or x", "green, or y", "blue, or z", "alpha"};
  size_t index = pick.channel && *pick.channel < count ? *pick.channel + 1 : 0;
  if (combo("Channel", index, std::span(kNames).first(std::min(count, 4U) + 1))) {
    pick.channel = index == 0 ? std::nullopt : std::optional(static_cast<uint32_t>(index - 1));
  }
}

void draw_range(Pick& pick, Range shown) {
  Range range = pick.range.value_or(shown);
  row("Black, white");
  if (ImGui::DragFloatRange2("##range", &range.low, &range.high, (range.high - range.low) / 200, 0, 0, "%.4g", nullptr,
                             ImGuiSliderFlags_NoRoundToFormat) &&
      range.low < range.high) {
    pick.range = range;
  }
  bool automatic = !pick.range;
  if (ImGui::Checkbox("Choose the range for me", &automatic))
    pick.range = automatic ? std::nullopt : std::optional(shown);
}

void draw_picker(Session& session) {
  Pick& pick = session.request.pick;
  const auto& sides = session.report().sides;
  const auto has_pick = [&](const SideReport& side) { return side.picture && side.picture->texels->name == pick.name; };
  const auto source = std::ranges::find_if(sides, has_pick);
  ImGui::BeginDisabled(source == sides.end());
  draw_channel(pick, source != sides.end() ? std::max(source->channel_count, 1U) : 1);
  draw_range(pick, source != sides.end() ? source->picture->range : Range{});
  ImGui::EndDisabled();
  ImGui::BeginChild("sources", {}, ImGuiChildFlags_Borders,
                    ImGuiWindowFlags_NoNavInputs | ImGuiWindowFlags_HorizontalScrollbar);
  draw_sources(session);
  ImGui::EndChild();
}

// One pass's time in each frame, which is 0 where it did not run.
std::vector<double> series(const std::deque<std::shared_ptr<const FrameTimes>>& frames, const std::string& name) {
  std::vector<double> values;
  for (const std::shared_ptr<const FrameTimes>& frame : frames) {
    const auto found = std::ranges::find(*frame, name, &FrameTimes::value_type::first);
    values.push_back(found != frame->end() ? found->second : 0);
  }
  return values;
}

// Stacked, with the first pass at the bottom.
void plot_times(const std::deque<std::shared_ptr<const FrameTimes>>& frames) {
  if (!ImPlot::BeginPlot("##times", {-1, em(9)}, ImPlotFlags_CanvasOnly | ImPlotFlags_NoInputs)) return;
  ImPlot::SetupAxes(nullptr, nullptr, ImPlotAxisFlags_AutoFit | ImPlotAxisFlags_NoDecorations, ImPlotAxisFlags_AutoFit);
  ImPlot::SetupAxisFormat(ImAxis_Y1, "%g ms");
  std::vector<double> numbers(frames.size()), floor(frames.size());
  std::iota(numbers.begin(), numbers.end(), 0.0);
  int index = 0;
  for (const auto& entry : *frames.back()) {
    std::vector<double> top = series(frames, entry.first);
    std::ranges::transform(top, floor, top.begin(), std::plus());
    ImPlot::SetNextFillStyle(ImPlot::GetColormapColor(index));
    ImPlot::PlotShaded(std::to_string(index++).c_str(), numbers.data(), floor.data(), top.data(),
                       static_cast<int>(top.size()));
    floor = std::move(top);
  }
  ImPlot::EndPlot();
}

void list_times(const std::deque<std::shared_ptr<const FrameTimes>>& frames) {
  constexpr size_t kRecent = 15;
  const auto line = [](const std::string& name, double milliseconds) {
    const std::string figure = fmt::format("{:.2f} ms", milliseconds);
    const float right = ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x;
    ImGui::TextUnformatted(name.c_str());
    ImGui::SameLine(right - ImGui::CalcTextSize(figure.c_str()).x);
    ImGui::TextUnformatted(figure.c_str());
  };
  double total = 0;
  int index = 0;
  for (const auto& entry : *frames.back()) {
    std::vector<double> values = series(frames, entry.first);
    std::erase(values, 0.0);
    const double milliseconds =
        tensorpass::median({values.end() - static_cast<ptrdiff_t>(std::min(kRecent, values.size())), values.end()});
    const ImVec2 corner = ImGui::GetCursorScreenPos() + ImVec2(0, em(0.15F));
    ImGui::GetWindowDrawList()->AddRectFilled(corner, corner + ImVec2(em(0.7F), em(0.7F)),
                                              ImGui::GetColorU32(ImPlot::GetColormapColor(index++)), 2);
    ImGui::SetCursorPosX(ImGui::GetCursorPosX() + em(1.1F));
    line(tensorpass::file_name(entry.first), milliseconds);
    total += milliseconds;
  }
  line("In all", total);
}

void draw_times(Session& session) {
  const Report& report = session.report();
  faint_text(report.device);
  bool continuous = session.request.continuous.value_or(report.continuous);
  if (ImGui::Checkbox("Render while nothing changes", &continuous)) session.request.continuous = continuous;
  for (const size_t side : {session.controls.front, 1 - session.controls.front}) {
    if (!session.request.shown[side] || session.times(side).empty()) continue;
    const glm::uvec2 size = report.sides[side].rendered;
    ImGui::PushID(kSideNames[side]);
    ImGui::SeparatorText(fmt::format("{}, rendered at {}x{}", kSideNames[side], size.x, size.y).c_str());
    plot_times(session.times(side));
    list_times(session.times(side));
    ImGui::PopID();
  }
}

void draw_keys(Session& /*session*/) {
  constexpr std::array<std::array<const char*, 2>, 16> kKeys{
      {{"1 2 3 4", "single, wipe, flip, heat map"},
       {"Tab", "the other set-up"},
       {"M", "magnifier"},
       {"[  ]", "the image or channel before, after"},
       {"Drag", "orbit, or look round"},
       {"Right drag", "pan"},
       {"Wheel", "zoom, or the speed of flight"},
       {"F", "fly or orbit"},
       {"W A S D Q E", "fly; faster with Shift"},
       {"Home", "reset the camera"},
       {"Space  .", "play or pause, step"},
       {"F12", "screenshot"},
       {"F5", "restart"},
       {"H", "hide this panel"},
       {"Ctrl+C", "copy messages and figures"},
       {"On a slider", "Ctrl+click to type; right click resets a parameter"}}};
  for (const auto& [key, effect] : kKeys) {
    row(key);
    faint_text(effect);
  }
}

}  // namespace

void draw_panel(Session& session) {
  draw_comparison(session);
  if (!ImGui::BeginTabBar("tabs")) return;
  using Tab = std::pair<const char*, void (*)(Session&)>;
  for (const auto& [name, draw] : {Tab{"Set-up", draw_setup}, Tab{"Scene", draw_scene}, Tab{"Inspect", draw_picker},
                                   Tab{"Time", draw_times}, Tab{"Keys", draw_keys}}) {
    if (!ImGui::BeginTabItem(name)) continue;
    ImGui::BeginChild("tab", {}, ImGuiChildFlags_None, ImGuiWindowFlags_NoNavInputs);
    draw(session);
    ImGui::EndChild();
    ImGui::EndTabItem();
  }
  ImGui::EndTabBar();
}

}  // namespace viewer
