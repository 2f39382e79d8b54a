// `tensorpass view`: opens the viewer's library, and shows a scene in its window.
#include <filesystem>

#include "apps/setup.h"
#include "apps/show_viewer.h"
#include "base/dynamic_library.h"
#include "base/path.h"
#include "render/director.h"

namespace app {
namespace {

struct ViewOptions {
  std::string scene_path = "builtin:courtyard";
  SceneOptions scene;
  std::vector<std::string> against;  // A's passes
  bool reference = false;
  Size size, window;
  std::string screenshot_folder;
  PassOptions pass;
};

// A slip of the pen is better refused at once than shown in a window.
void check_exists(const std::string& path) {
  std::error_code ignored;
  if (path.empty() || tensorpass::is_builtin(path) || std::filesystem::exists(tensorpass::native_path(path), ignored))
    return;
  kit::refuse("{}: there is no such file", path);
}

std::vector<viewer::PassChoice> choose_passes(const std::vector<std::string>& arguments, const SceneOptions& options,
                                              const PassOptions& pass) {
  std::vector<viewer::PassChoice> choices;
  for (const std::string& argument : arguments) {
    const render::UserPassDesc desc = user_pass(argument, options, pass);
    if (desc.path.empty()) kit::refuse("a pass's path is empty");
    check_exists(desc.path);
    choices.push_back(
        {static_cast<int>(choices.size()), desc.path, desc.point, desc.backends, desc.options.precision, desc.curve});
  }
  return choices;
}

void view_command(const ViewOptions& options) {
  viewer::Options chosen = viewer_options(options.scene_path, options.scene, options.pass);
  viewer::Setup& a = chosen.request.setups[viewer::kA];
  if (options.reference) a = viewer::reference_for(a.settings);
  a.passes = choose_passes(options.against, options.scene, options.pass);
  if (options.size.width != 0) chosen.request.rendered_size = {options.size.width, options.size.height};
  if (options.window.width != 0) chosen.window_size = {options.window.width, options.window.height};
  chosen.screenshot_folder = options.screenshot_folder;
  show_viewer(chosen);
}

}  // namespace

viewer::Options viewer_options(const std::string& scene, const SceneOptions& options, const PassOptions& pass) {
  check_exists(scene);
  check_exists(options.environment);
  viewer::Options chosen{.request = {.scene = scene, .environment = options.environment},
                         .device = device_options(pass),
                         .pass = pass_desc(pass)};
  chosen.device.backends.clear();  // any may be chosen in the window
  chosen.backends = pass.backends;
  chosen.shaders = shader_descs(options);
  for (viewer::Setup& setup : chosen.request.setups) setup.settings = options.settings;
  viewer::Setup& b = chosen.request.setups[viewer::kB];
  b.passes = choose_passes(options.passes, options, pass);
  for (const std::string& argument : options.parameters) {
    auto [name, values] = parse_parameter(argument);
    b.parameters[{viewer::kEveryPass, name}] = std::move(values);
  }
  chosen.neural = options.neural;
  chosen.hooks.choose_clips = [options](const render::Scene& loaded) {
    return render::choose_animations(loaded, options.animations);
  };
  return chosen;
}

void show_viewer(const viewer::Options& options) {
  const std::array<std::string, 1> names{TENSORPASS_VIEWER_FILE};
  viewer::ShowFunction show = nullptr;
  tensorpass::DynamicLibrary("the viewer's window", "TENSORPASS_VIEWER_LIBRARY", names)
      .load(show, viewer::kShowFunctionName);
  show(options);
}

void add_view_command(CommandLine& program) {
  auto [command, options] =
      program.add("view", "Try passes on a scene in a window, and compare two set-ups", view_command);
  command.option("SCENE", options.scene_path, "A .gltf, .glb, .obj or .ply file (default: builtin:courtyard)");
  add_scene_options(command, options.scene);
  command.option("--against", options.against, "As --pass, for set-up A; --pass is for B").value_name("[POINT=]PASS");
  command.flag("--reference", options.reference, "Make set-up A the converged, path-traced picture");
  add_size(command, options.size, "As rendered, before the passes (default: what fills the window)");
  command
      .parsed_option(
          "--window", [&window = options.window](const std::string& text) { window = parse_size(text); },
          "The window's first size (default: 1440x810)")
      .value_name("WxH");
  command.option("--screenshots", options.screenshot_folder, "Where F12 saves (default: the current folder)")
      .value_name("FOLDER");
  add_backends(command, options.pass);
  add_pass_options(command, options.pass, /*has_results=*/false);
}

}  // namespace app
