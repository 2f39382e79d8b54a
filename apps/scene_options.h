// The options that say how a scene is drawn, for the commands that draw one.
#pragma once

#include "apps/options.h"
#include "render/renderer.h"

namespace app {

struct SceneOptions {
  std::string environment;  // a file; empty means the scene's own sky
  render::Settings settings;
  std::vector<std::string> passes;      // each "[POINT=]PATH"
  std::vector<std::string> parameters;  // each "NAME=VALUE[,VALUE...]"
  std::vector<std::string> animations;  // each a name or an index, or "none"
  std::vector<std::string> materials;   // each "[MATERIAL=]PATH"
  std::string ssao;                     // a path
  bool no_curve = false;
  render::NeuralDecoding neural = render::NeuralDecoding::OnLoad;
};

// --pass, --set and --no-curve.
void add_user_pass_options(Command& command, SceneOptions& options);
// Those, and --env, --mode, --animation and the effects.
void add_scene_options(Command& command, SceneOptions& options);

// From "[POINT=]PATH".
render::UserPassDesc user_pass(const std::string& argument, const SceneOptions& options, const PassOptions& pass);
// From --material and --ssao.
std::vector<render::ShaderDesc> shader_descs(const SceneOptions& options);
// Reads the environment. The extent is left to the caller.
render::RendererDesc renderer_desc(const kit::Device& device, const SceneOptions& options, const PassOptions& pass);

struct Parameter {
  std::string name;
  std::vector<float> values;
};

// From "NAME=VALUE[,VALUE...]".
Parameter parse_parameter(const std::string& argument);
void set_parameters(render::Renderer& renderer, const SceneOptions& options);

// Prints its warnings on stderr.
render::Scene load_scene_and_warn(const std::string& path);
// Prints on stderr the warnings that the device adds.
std::shared_ptr<const render::GpuScene> upload_scene(const kit::Device& device, render::Scene scene,
                                                     const SceneOptions& options);

}  // namespace app
