// The controls of one set-up: its passes, with their parameters, and its renderer's settings.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "apps/viewer/files.h"
#include "apps/viewer/window/views.h"
#include "apps/viewer/window/widgets.h"
#include "base/path.h"

namespace viewer {
namespace {

const PassInfo* find_running(const SideReport& side, const PassChoice& pass) {
  if (!side.contents) return nullptr;
  const auto found = std::ranges::find(side.contents->passes, pass.id, &PassInfo::id);
  return found != side.contents->passes.end() && found->path == pass.path ? &*found : nullptr;
}

// Without a stated range, from 0 to twice the default, and to 1 at least.
Range slider_range(const ParameterInfo& parameter) {
  const auto [least, most] = std::ranges::minmax(parameter.defaults);
  return parameter.range.value_or(Range{std::min(2 * least, 0.0F), std::max(2 * most, 1.0F)});
}

void draw_parameter(Setup& setup, int pass, const ParameterInfo& parameter) {
  std::vector<float> values = parameter.values(setup, pass);
  const Range range = slider_range(parameter);
  const ImGuiSliderFlags flags =
      ImGuiSliderFlags_NoRoundToFormat | (parameter.range ? ImGuiSliderFlags_AlwaysClamp : 0);
  constexpr size_t kPerRow = 4;
  ImGui::PushID(parameter.name.c_str());
  for (size_t first = 0; first < values.size(); first += kPerRow) {
    row(first == 0 ? parameter.name : "");
    const int count = static_cast<int>(std::min(kPerRow, values.size() - first));
    if (ImGui::SliderScalarN(fmt::format("##{}", first).c_str(), ImGuiDataType_Float, &values[first], count, &range.low,
                             &range.high, "%.3g", flags)) {
      setup.parameters[{pass, parameter.name}] = values;
    }
    if (ImGui::IsItemClicked(ImGuiMouseButton_Right)) setup.parameters.erase({pass, parameter.name});
  }
  ImGui::PopID();
}

void draw_pass_options(PassChoice& pass, const PassInfo* running) {
  std::vector<std::string_view> backends{"auto", "cuda", "vulkan", "cuda-interop", "tensorrt", "cpu"};
  auto backend = static_cast<size_t>(std::ranges::find(backends, pass.backends) - backends.begin());
  if (backend == backends.size()) backends.emplace_back(pass.backends);
  if (combo("Back end", backend, backends)) pass.backends = backends[backend];
  enum_combo("Precision", pass.precision, std::array<std::string_view, 3>{"the pass's own", "fp16", "fp32"});

  const std::string automatic = running != nullptr && !pass.point
                                    ? fmt::format("auto: {}", render::kPointNames[static_cast<size_t>(running->point)])
                                    : "auto";
  std::vector<std::string_view> points{automatic};
  points.insert(points.end(), render::kPointNames.begin(), render::kPointNames.end());
  size_t point = pass.point ? static_cast<size_t>(*pass.point) + 1 : 0;
  if (combo("Runs", point, points))
    pass.point = point == 0 ? std::nullopt : std::optional(static_cast<render::Point>(point - 1));
  if (pass.point && pass.point != render::Point::AfterToneMap) {
    ImGui::Checkbox("Compress highlights", &pass.curve);
    tooltip("A reversible curve round a network that is made for 0 to 1");
  }
}

enum class PassAction : uint8_t { None, Raise, Remove };

PassAction draw_pass(Setup& setup, PassChoice& pass, const PassInfo* running) {
  PassAction action = PassAction::None;
  ImGui::PushID(pass.id);
  ImGui::BeginChild("pass", {}, ImGuiChildFlags_Borders | ImGuiChildFlags_AutoResizeY, ImGuiWindowFlags_NoNavInputs);
  const float buttons = ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x - 2 * ImGui::GetFrameHeight() - 2;
  checkbox(tensorpass::file_name(pass.path), pass.enabled);
  tooltip(pass.path);
  ImGui::SameLine(buttons);
  ImGui::BeginDisabled(&pass == setup.passes.data());
  if (ImGui::ArrowButton("raise", ImGuiDir_Up)) action = PassAction::Raise;
  ImGui::EndDisabled();
  ImGui::SameLine(0, 2);
  if (ImGui::Button("×", {ImGui::GetFrameHeight(), 0})) action = PassAction::Remove;
  if (running != nullptr) {
    for (const ParameterInfo& parameter : running->parameters) draw_parameter(setup, pass.id, parameter);
  }
  draw_pass_options(pass, running);
  ImGui::EndChild();
  ImGui::PopID();
  return action;
}

void draw_passes(Session& session, Setup& setup) {
  ImGui::SeparatorText("Passes");
  for (auto pass = setup.passes.begin(); pass != setup.passes.end(); ++pass) {
    const PassAction action =
        draw_pass(setup, *pass, find_running(session.report().sides[session.controls.front], *pass));
    if (action == PassAction::Raise) std::iter_swap(pass, pass - 1);
    if (action != PassAction::Remove) continue;
    setup.passes.erase(pass);
    break;
  }
  const std::string path = path_field("Add a pass: type its path, or drop it");
  if (!path.empty()) session.open({path}, true);
}

void draw_sampling(Setup& setup) {
  render::Settings& settings = setup.settings;
  ImGui::SeparatorText("Rendering");
  enum_combo("Mode", settings.mode, render::kModeNames);
  enum_combo("Scale", setup.divisor, std::array<std::string_view, 5>{"to suit the passes", "1", "1/2", "1/3", "1/4"});
  slider("Samples", settings.samples, 1, 64);
  if (settings.mode == render::Mode::Path) slider("Bounces", settings.bounces, 1, 32);
  ImGui::Checkbox("Accumulate while still", &settings.progressive);
  if (settings.progressive) slider("Up to", setup.sample_limit, 1, 65536);
}

void draw_effects(render::Settings& settings) {
  ImGui::SeparatorText("Effects");
  if (settings.mode == render::Mode::Raster) enum_combo("Occlusion", settings.ao, render::kAoNames);
  for (size_t index = 0; index < render::kSwitches.size(); ++index) {
    const render::Switch& effect = render::kSwitches[index];
    if (index % 2 == 1) ImGui::SameLine(em(10));
    ImGui::Checkbox(std::string(effect.name).c_str(), &(settings.*effect.value));
    tooltip(effect.purpose);
  }
  if (settings.mode == render::Mode::Raster) {
    slider("LOD error", settings.lod_error, 0, 32, "%.2f pixels", ImGuiSliderFlags_Logarithmic);
    tooltip("How far off a baked scene's simpler levels may be; 0 keeps full detail");
    ImGui::Checkbox("Cross-fade levels", &settings.lod_fade);
  }
  slider("Exposure", settings.exposure, -10, 10, "%+.1f stops");
  enum_combo("Tone map", settings.tone_mapper, render::kToneMapperNames);
}

}  // namespace

void draw_setup(Session& session) {
  const size_t front = session.controls.front;
  Setup& setup = session.request.setups[front];
  ImGui::PushID(kSideNames[front]);
  if (segment(fmt::format("Copy from {}", kSideNames[1 - front]).c_str(), false, 0, 2))
    setup = session.request.setups[1 - front];
  if (segment("Make reference", false, 1, 2)) session.make_reference(front);
  tooltip("Path-trace this side, with no passes, until it converges");
  draw_passes(session, setup);
  draw_sampling(setup);
  draw_effects(setup.settings);
  ImGui::PopID();
}

}  // namespace viewer
