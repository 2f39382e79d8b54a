// Declares the renderer's options, and turns them into its descriptions.
#include "apps/scene_options.h"

#include <fmt/format.h>
#include <glm/trigonometric.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "apps/setup.h"
#include "base/path.h"
#include "base/spelling.h"
#include "render/scene/load.h"

namespace app {
namespace {

template <typename Enum>
void add_choice(Command& command, const char* name, Enum& value, std::span<const std::string_view> choices,
                const std::string& help) {
  const auto parse = [&value, choices, name](const std::string& text) {
    const auto found = std::ranges::find(choices, tensorpass::ascii_lowercase(text));
    if (found == choices.end()) kit::refuse("{} cannot be '{}'{}", name, text, tensorpass::suggest(text, choices));
    value = static_cast<Enum>(found - choices.begin());
  };
  std::string listed;
  for (const std::string_view choice : choices) listed += (listed.empty() ? "" : "|") + std::string(choice);
  command.parsed_option(name, parse, fmt::format("{} (default: {})", help, choices[static_cast<size_t>(value)]))
      .value_name(listed.c_str());
}

float parse_float(std::string_view text, std::string_view option) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  float value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(value)) {
    kit::refuse("{}: '{}' is not a number", option, text);
  }
  return value;
}

void add_effect_options(Command& command, render::Settings& settings) {
  for (const render::Switch& effect : render::kSwitches) {
    const bool is_on = settings.*effect.value;
    command.flag(fmt::format("{}--{}{}", is_on ? "!" : "", is_on ? "no-" : "", effect.name).c_str(),
                 settings.*effect.value, fmt::format("{} {}", is_on ? "Turn off" : "Turn on", effect.purpose));
  }
  command
      .option("--lod-error", settings.lod_error,
              "How far off a baked scene's simpler levels may be; 0 keeps full detail (default: 1)")
      .range(0, 1e6)
      .value_name("PIXELS");
  command.flag("!--no-lod-fade", settings.lod_fade, "Switch from one level to the next with no cross-fade");
  add_choice(command, "--ao", settings.ao, render::kAoNames, "Ambient occlusion");
  command.option("--ao-radius", settings.ao_radius, "Its reach (default: a tenth of the scene's radius)")
      .range(0, 1e15)
      .value_name("DISTANCE");
  command.option("--ao-rays", settings.ao_rays, "For each pixel and sample, if it is traced (default: 1)")
      .range(1, 256);
  add_choice(command, "--tone-map", settings.tone_mapper, render::kToneMapperNames, "The tone mapper");
  command.option("--exposure", settings.exposure, "Brightens the picture").range(-60, 60).value_name("STOPS");
}

void add_variant_options(Command& command, SceneOptions& options) {
  render::Settings& settings = options.settings;
  command
      .option("--material", options.materials,
              "A material function, or a folder of its variants\n"
              "MATERIAL is the name or the index of one of the scene's (default: all)")
      .value_name("[MATERIAL=]FILE");
  command
      .parsed_option(
          "--ssao",
          [&options](const std::string& path) {
            options.ssao = path;
            options.settings.ao = render::Ao::Screen;
          },
          "As --ao screen, with a variant of its shader, or a folder of them")
      .value_name("FILE");
  command.option("--variant-distance", settings.variant_distance, "Use cheaper variants of shaders beyond it")
      .range(0, 1e15)
      .value_name("DISTANCE");
  command.option("--variant-budget", settings.variant_budget, "The GPU's time for all the shaders that have variants")
      .range(0, 1e9)
      .value_name("MS");
}

}  // namespace

void add_user_pass_options(Command& command, SceneOptions& options) {
  command
      .option("--pass", options.passes,
              "An .onnx model or a .toml pass file; repeat it for a chain\n"
              "POINT is after-ao, before-tone-map or after-tone-map (default: what suits the pass)")
      .value_name("[POINT=]PASS");
  command.option("--set", options.parameters, "Sets a parameter of the passes").value_name("NAME=VALUE[,VALUE...]");
  command.flag("--no-curve", options.no_curve, "Give an LDR network before tone mapping the radiance as it is");
}

void add_scene_options(Command& command, SceneOptions& options) {
  render::Settings& settings = options.settings;
  add_user_pass_options(command, options);
  command.option("--env", options.environment, "An equirectangular .hdr or .exr file that lights the scene")
      .value_name("FILE");
  command.option("--env-intensity", settings.environment_intensity, "Scales its light")
      .range(0, 1e9)
      .value_name("FACTOR");
  command
      .parsed_option(
          "--env-rotation",
          [&settings](const std::string& text) {
            settings.environment_rotation = glm::radians(parse_float(text, "--env-rotation"));
          },
          "Turns it, counter-clockwise as seen from above")
      .value_name("DEGREES");
  add_choice(command, "--mode", settings.mode, render::kModeNames, "Rasterise, or trace paths");
  add_choice(command, "--neural", options.neural, render::kNeuralDecodingNames,
             "Decode neural textures once on load, or at each sample");
  command.option("--bounces", settings.bounces, "Of a traced path (default: 8)").range(0, 1000);
  command.option("--seed", settings.seed, "Of the noise");
  command.option("--animation", options.animations, "A name, an index or none; repeat it to play several")
      .value_name("NAME");
  add_effect_options(command, settings);
  add_variant_options(command, options);
}

render::UserPassDesc user_pass(const std::string& argument, const SceneOptions& options, const PassOptions& pass) {
  const std::vector<std::string> points(render::kPointNames.begin(), render::kPointNames.end());
  const NamedPath named = parse_named_path(argument, points);
  render::UserPassDesc desc{
      .path = named.path, .curve = !options.no_curve, .backends = pass.backends, .options = pass_desc(pass)};
  if (!named.name.empty())
    desc.point = static_cast<render::Point>(std::ranges::find(points, named.name) - points.begin());
  return desc;
}

std::vector<render::ShaderDesc> shader_descs(const SceneOptions& options) {
  std::vector<render::ShaderDesc> descs;
  for (const std::string& argument : options.materials) {
    std::error_code ignored;
    const size_t equals = argument.find('=');
    const bool is_named =
        equals != std::string::npos && !std::filesystem::exists(tensorpass::native_path(argument), ignored);
    descs.push_back(
        {.path = argument.substr(is_named ? equals + 1 : 0), .material = argument.substr(0, is_named ? equals : 0)});
  }
  if (!options.ssao.empty()) descs.push_back({.kind = render::ShaderKind::Ssao, .path = options.ssao});
  return descs;
}

render::RendererDesc renderer_desc(const kit::Device& device, const SceneOptions& options, const PassOptions& pass) {
  render::RendererDesc desc{.settings = options.settings, .shaders = shader_descs(options)};
  for (const std::string& argument : options.passes) desc.passes.push_back(user_pass(argument, options, pass));
  if (!options.environment.empty()) {
    desc.environment = std::make_shared<render::GpuEnvironment>(device, render::load_environment(options.environment));
  }
  return desc;
}

Parameter parse_parameter(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  if (equals == std::string::npos) kit::refuse("--set {}: it has no value\n  write --set NAME=VALUE", argument);
  Parameter parameter{.name = argument.substr(0, equals)};
  for (size_t at = equals; at != std::string::npos;) {
    const size_t start = at + 1;
    at = argument.find(',', start);
    parameter.values.push_back(parse_float(std::string_view(argument).substr(start, at - start), "--set " + argument));
  }
  return parameter;
}

void set_parameters(render::Renderer& renderer, const SceneOptions& options) {
  for (const std::string& argument : options.parameters) {
    const auto [name, values] = parse_parameter(argument);
    renderer.set_parameter(name, values);
  }
}

render::Scene load_scene_and_warn(const std::string& path) {
  render::Scene scene = render::load_scene(path);
  for (const std::string& warning : scene.warnings) fmt::print(stderr, "warning: {}: {}\n", path, warning);
  return scene;
}

std::shared_ptr<const render::GpuScene> upload_scene(const kit::Device& device, render::Scene scene,
                                                     const SceneOptions& options) {
  const size_t known = scene.warnings.size();
  auto uploaded = std::make_shared<const render::GpuScene>(device, std::move(scene), options.neural);
  for (const std::string& warning : std::span(uploaded->scene().warnings).subspan(known)) {
    fmt::print(stderr, "warning: {}\n", warning);
  }
  return uploaded;
}

}  // namespace app
