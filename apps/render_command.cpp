// tensorpass render: draws a scene, and puts each frame through the passes on the GPU.
#include <fmt/format.h>
#include <glm/trigonometric.hpp>

#include <cmath>

#include "apps/progress.h"
#include "apps/render_outputs.h"
#include "apps/reports.h"
#include "apps/setup.h"
#include "render/network_pass.h"
#include "render/renderer.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"

namespace app {
namespace {

struct RenderOptions {
  std::string scene;
  std::vector<std::string> passes;
  std::vector<std::string> outputs;  // each "[NAME=]PATH"
  Size size{1280, 720};
  int frames = 1;
  double orbit_degrees = 1;  // between frames
  PassOptions pass;
};

constexpr size_t kMaxPasses = kit::Recorder::kMaxTimestamps - 2;

// The renderer and the passes after it.
class Chain {
 public:
  Chain(const kit::Device& device, const render::Scene& scene, std::vector<tp::Model> models,
        const RenderOptions& options)
      : renderer_(device, scene, {options.size.width, options.size.height}),
        images_(renderer_.images()),
        recorder_(device) {
    for (size_t i = 0; i < models.size(); ++i) {
      passes_.emplace_back(device, std::move(models[i]), options.passes[i], pass_desc(options.pass), images_);
    }
  }

  RenderOutput open_output(const std::string& argument) const {
    std::vector<std::string> names{kComparison};
    for (const auto& entry : images_) names.push_back(entry.first);
    NamedPath target = parse_named_path(argument, names);
    const std::string result = passes_.empty() ? "color" : passes_.back().result();
    if (target.name.empty()) target.name = result;
    if (target.name != kComparison) return {target, images_.at(target.name), std::nullopt};
    if (passes_.empty()) kit::refuse("{}: there is nothing to compare\n  give a --pass", target.path);
    return {target, images_.at(result), renderer_.images().at("color")};
  }

  // Returns when the frame has finished, with the GPU's time at its start and after each stage.
  std::vector<double> run_frame(const render::Camera& camera) {
    recorder_.begin();
    recorder_.timestamp();
    renderer_.record(recorder_, camera);
    recorder_.timestamp();
    for (render::NetworkPass& pass : passes_) {
      pass.record(recorder_);
      recorder_.timestamp();
    }
    recorder_.submit();
    recorder_.wait();
    for (render::NetworkPass& pass : passes_) pass.check_frame();
    return recorder_.timestamps();
  }

  const char* backend(size_t pass) const { return passes_[pass].info().backend; }

 private:
  render::Renderer renderer_;
  render::FrameImages images_;
  std::deque<render::NetworkPass> passes_;
  kit::Recorder recorder_;  // last, since it waits for the frame that uses the rest
};

RenderReport make_report(const RenderOptions& options, const kit::Host& host, const Chain& chain,
                         const std::vector<RenderOutput>& outputs, const std::vector<double>& times) {
  RenderReport report{
      .scene = options.scene, .device = device_name(host), .frames = options.frames, .render_ms = times.at(1)};
  for (size_t i = 0; i < options.passes.size(); ++i) {
    report.passes.push_back({options.passes[i], chain.backend(i), times.at(i + 2) - times.at(i + 1)});
  }
  for (const RenderOutput& output : outputs) {
    report.outputs.push_back({output.target().name, output.target().path, output.size().width, output.size().height});
  }
  return report;
}

void render_command(const RenderOptions& options) {
  if (options.passes.size() > kMaxPasses) kit::refuse("a chain has at most {} passes", kMaxPasses);
  if (!std::isfinite(options.orbit_degrees)) kit::refuse("--orbit is not a number of degrees");
  const render::Scene scene = render::load_scene(options.scene);
  for (const std::string& warning : scene.warnings) fmt::print(stderr, "warning: {}: {}\n", options.scene, warning);
  std::vector<tp::Model> models;
  for (const std::string& path : options.passes) models.push_back(load_model(path));

  const kit::Host host(device_options(options.pass));
  if (host.device() == nullptr) throw std::runtime_error("rendering needs a Vulkan device: " + host.device_error());
  announce_device(host, options.pass);
  Chain chain(*host.device(), scene, std::move(models), options);
  std::vector<RenderOutput> outputs;
  for (const std::string& argument : options.outputs) outputs.push_back(chain.open_output(argument));

  const render::Camera camera =
      render::choose_camera(scene, render::aspect_of({options.size.width, options.size.height}));
  std::vector<double> times;
  {
    Progress progress(options.frames, "frames", options.frames > 1 && !options.pass.quiet);
    for (int frame = 0; frame < options.frames; ++frame) {
      const auto degrees = static_cast<float>(std::fmod(options.orbit_degrees * frame, 360));
      times = chain.run_frame(render::orbit(camera, glm::radians(degrees)));
      for (RenderOutput& output : outputs) output.write(*host.device(), frame, frame + 1 == options.frames);
      progress.advance();
    }
  }
  fmt::print("{}", format_render(make_report(options, host, chain, outputs, times), options.pass.json));
}

}  // namespace

void add_render_command(CommandLine& program) {
  auto [command, options] =
      program.add("render", "Render a glTF scene, through passes if any are given", render_command);
  command.option("SCENE", options.scene, "A .gltf or .glb file, or builtin:courtyard[:SEED]").required();
  command.option("--pass", options.passes, "An .onnx model or a .toml pass file; repeat it for a chain")
      .value_name("PASS");
  command
      .option("-o,--output", options.outputs,
              "An image, video, .npy file, folder or pattern such as %04d.exr\n"
              "NAME is color, radiance, albedo, normal, depth, motion, comparison or a pass's output")
      .required()
      .value_name("[NAME=]FILE");
  add_size(command, options.size, "As rendered, before the passes (default: 1280x720)");
  command.option("--frames", options.frames, "How many to render (default: 1)").range(1, 1000000);
  command.option("--orbit", options.orbit_degrees, "The camera's move round the scene in each frame (default: 1)")
      .value_name("DEGREES");
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
