// tensorpass render: draws a scene's frames, through the user's passes, into files.
#include <fmt/format.h>

#include <algorithm>

#include "apps/progress.h"
#include "apps/render_outputs.h"
#include "apps/reports.h"
#include "apps/run_outputs.h"
#include "apps/scene_options.h"
#include "apps/setup.h"
#include "kit/files/read_log.h"
#include "render/director.h"

namespace app {
namespace {

constexpr int kMostFrames = 1000000;
constexpr uint32_t kDefaultPathSamples = 64;
constexpr double kNotGiven = std::numeric_limits<double>::max();

struct RenderOptions {
  std::string path;
  std::vector<std::string> outputs;  // each "[NAME=]PATH"
  Size size{1280, 720};
  int frames = 0;        // 0 means the whole camera path, or else 1
  uint32_t samples = 0;  // 0 means the mode's default
  double frames_per_second = 30;
  double start_seconds = 0;
  double orbit_degrees = kNotGiven;  // between frames
  std::string camera, camera_path;
  SceneOptions scene;
  PassOptions pass;
};

render::DirectorDesc director_desc(const RenderOptions& options) {
  render::DirectorDesc desc{options.frames_per_second, options.start_seconds, options.scene.animations, options.camera,
                            options.camera_path};
  if (options.orbit_degrees != kNotGiven) desc.orbit_degrees = options.orbit_degrees;
  return desc;
}

int frames_to_render(const render::Director& director, const RenderOptions& options) {
  if (options.frames != 0) return options.frames;
  if (director.path_frames() > kMostFrames)
    kit::refuse("{}: the path is longer than {} frames", options.camera_path, kMostFrames);
  return static_cast<int>(director.path_frames());
}

// The renderer, and for a comparison a second one that has no passes.
class Renderers {
 public:
  Renderers(std::shared_ptr<const render::GpuScene> scene, render::RendererDesc desc)
      : scene_(std::move(scene)), desc_(std::move(desc)), main_(scene_, desc_) {}

  render::Renderer& main() { return main_; }

  RenderOutput open_output(const std::string& argument, kit::FrameRate rate) {
    const render::FrameImages images = main_.images();
    std::vector<std::string> names{kComparison};
    for (const auto& entry : images) names.push_back(entry.first);
    NamedPath target = parse_named_path(argument, names);
    if (target.name.empty()) target.name = result_name(main_);
    if (target.name != kComparison) return {target, images.at(target.name), std::nullopt, {rate}};
    if (desc_.passes.empty()) kit::refuse("{}: there is nothing to compare\n  give a --pass", target.path);
    if (!plain_)
      plain_.emplace(scene_,
                     render::RendererDesc{desc_.extent, desc_.settings, desc_.environment, {}, {}, desc_.shaders});
    return {target, images.at(result_name(main_)), plain_->images().at("color"), {rate}};
  }

  std::vector<render::PassTime> render(const render::Shot& shot, bool is_cut) {
    if (is_cut) main_.reset();
    if (plain_) {
      if (is_cut) plain_->reset();
      plain_->render(shot);
    }
    return main_.render(shot);
  }

 private:
  std::shared_ptr<const render::GpuScene> scene_;
  render::RendererDesc desc_;
  render::Renderer main_;
  std::optional<render::Renderer> plain_;
};

void describe_passes(const render::Renderer& renderer, const TimeLog& log, RenderReport& report) {
  const std::vector<render::PassTime> times = log.medians();
  for (const auto& [name, milliseconds] : times) {
    report.times.emplace_back(name, milliseconds);
    report.frame_ms += milliseconds;
  }
  report.variants = renderer.variants();
  for (const render::UserPassInfo& pass : renderer.passes()) {
    report.passes.push_back({pass.path, pass.pass->info().backend,
                             std::string(render::kPointNames[static_cast<size_t>(pass.point)]), pass.curved,
                             std::ranges::find(times, pass.name, &render::PassTime::name)->milliseconds,
                             report_watch(*pass.pass, pass.path + ": ")});
  }
}

void render_command(const RenderOptions& options) {
  if (!options.camera.empty() && !options.camera_path.empty()) kit::refuse("give --camera or --camera-path, not both");
  const kit::ReadLog read;
  render::Scene loaded = load_scene_and_warn(options.path);
  const kit::Host host(device_options(options.pass));
  require_device(host, "rendering");
  announce_device(host, options.pass);
  const auto scene = upload_scene(*host.device(), std::move(loaded), options.scene);
  const render::Director director(scene->scene(), director_desc(options),
                                  render::aspect_of({options.size.width, options.size.height}));
  const int frames = frames_to_render(director, options);

  std::optional<Progress> progress;
  render::RendererDesc desc = renderer_desc(*host.device(), options.scene, options.pass);
  desc.extent = {options.size.width, options.size.height};
  const bool traces = desc.settings.mode == render::Mode::Path;
  const uint32_t samples = options.samples != 0 ? options.samples : traces ? kDefaultPathSamples : 1;
  desc.settings.samples = samples;
  desc.on_sample = [&] { progress->advance(); };
  Renderers renderers(scene, std::move(desc));
  set_parameters(renderers.main(), options.scene);
  const InputFiles inputs(read.paths);
  std::vector<RenderOutput> outputs;
  for (const std::string& argument : options.outputs) {
    outputs.push_back(renderers.open_output(argument, frame_rate(options.frames_per_second)));
    outputs.back().protect(inputs, frames);
  }
  refuse_shared_files(outputs, frames);

  TimeLog log;
  const uint64_t steps = uint64_t{samples} * frames;
  progress.emplace(steps, samples > 1 ? "samples" : "frames", steps > 1 && !options.pass.quiet);
  for (int frame = 0; frame < frames; ++frame) {
    log.add(renderers.render(director.shot(frame), director.is_cut(frame)));
    for (RenderOutput& output : outputs) output.write(*host.device(), frame, frame + 1 == frames);
  }
  progress.reset();

  RenderReport report{.scene = options.path, .device = device_name(host), .frames = frames, .samples = samples};
  describe_passes(renderers.main(), log, report);
  for (const RenderOutput& output : outputs) {
    report.outputs.push_back({output.target().name, output.target().path, output.size().width, output.size().height});
  }
  fmt::print("{}", format_render(report, options.pass.json));
}

}  // namespace

void add_render_command(CommandLine& program) {
  auto [command, options] = program.add("render", "Render a scene, through passes if any are given", render_command);
  command.option("SCENE", options.path, "A .gltf, .glb, .obj or .ply file, or builtin:courtyard[:SEED]").required();
  command
      .option("-o,--output", options.outputs,
              "An image, video, .npy file, folder or pattern such as %04d.exr\n"
              "NAME is color, radiance, albedo, normal, material, emission, depth, motion, ao, comparison or a pass's "
              "output")
      .required()
      .value_name("[NAME=]FILE");
  add_size(command, options.size, "As rendered, before the passes (default: 1280x720)");
  command.option("--spp", options.samples, "Samples for each pixel (default: 1, or 64 with --mode path)")
      .range(1, 1000000);
  command.option("--frames", options.frames, "How many to render (default: 1, or the whole camera path)")
      .range(1, kMostFrames);
  command.option("--fps", options.frames_per_second, "Frames a second (default: 30)").range(0.001, 1000);
  command.option("--time", options.start_seconds, "Of the first frame (default: 0)")
      .range(-1e9, 1e9)
      .value_name("SECONDS");
  command.option("--camera", options.camera, "One of the scene's, by name or index").value_name("NAME");
  command.option("--camera-path", options.camera_path, "A JSON file of the camera's places").value_name("FILE");
  command
      .option("--orbit", options.orbit_degrees,
              "The camera's move round the scene in each frame (default: 1 if nothing else moves)")
      .range(-360, 360)
      .value_name("DEGREES");
  add_scene_options(command, options.scene);
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
