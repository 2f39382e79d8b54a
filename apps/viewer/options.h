// How a program starts the viewer.
#pragma once

#include "apps/viewer/request.h"
#include "render/renderer.h"

namespace viewer {

// A program's own part in what is shown, such as a photograph behind the scene. Each is optional, and may throw.
struct Hooks {
  // In place of render::load_scene. Runs on a loading thread.
  std::function<render::Scene(const std::string& path)> load_scene;
  // In place of render::default_animations, for the scene that the viewer starts with. On a loading thread too.
  std::function<std::vector<uint32_t>(const render::Scene& scene)> choose_clips;
  // Before a set-up's renderer is made, on a loading thread. What holds the device's objects must live in `desc`.
  std::function<void(const render::GpuScene& scene, render::RendererDesc& desc)> amend_renderer;
  // Before each frame, on the rendering thread.
  std::function<void(render::Shot& shot)> amend_shot;
};

struct Options {
  Request request;  // to start with
  kit::DeviceOptions device;
  tp::PassDesc pass{};            // for every pass, but for what a PassChoice sets
  std::string backends = "auto";  // of a pass that is opened in the window
  std::vector<render::ShaderDesc> shaders;
  glm::uvec2 window_size{1440, 810};
  std::string screenshot_folder;  // empty means the current one
  render::NeuralDecoding neural = render::NeuralDecoding::OnLoad;
  Hooks hooks;
};

// The window is in a library of its own, since it needs a window system. This is its one function, which returns when
// the window is closed.
using ShowFunction = void (*)(const Options&);
constexpr const char* kShowFunctionName = "tensorpass_show_viewer";

}  // namespace viewer
