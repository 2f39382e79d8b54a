// tensorpass composite: draws an animated character into a photo or a video, under a fitted light.
#include <fmt/format.h>

#include "apps/composite_checks.h"
#include "apps/composite_outputs.h"
#include "apps/composite_view.h"
#include "apps/lighting_reports.h"
#include "apps/progress.h"
#include "apps/render_outputs.h"
#include "apps/run_outputs.h"
#include "apps/scene_options.h"
#include "apps/setup.h"
#include "kit/files/read_log.h"
#include "render/director.h"

namespace app {
namespace {

struct CompositeOptions {
  std::string path;
  std::vector<std::string> outputs;  // each "[NAME=]PATH"
  uint32_t frames = 0;               // 0 means all of a video, or one of a still
  double frames_per_second = 0;      // 0 follows the video, or else is 30
  double start_seconds = 0;
  bool view = false;
  FootageOptions footage;
  SceneOptions scene{.settings = {.samples = 4, .ao = render::Ao::Screen}};
  PassOptions pass;
};

void composite_command(const CompositeOptions& options) {
  if (options.view == !options.outputs.empty()) kit::refuse("give either -o or --view");
  if (options.view) return view_composite(options.path, options.footage, options.scene, options.pass);
  std::optional<kit::ReadLog> read(std::in_place);
  render::Scene loaded = load_character(options.path);
  const kit::Host host(device_options(options.pass));
  require_device(host, "compositing");
  const kit::Device& device = *host.device();
  announce_device(host, options.pass);
  Footage footage(device, options.footage);
  warn_of_depth_off_the_ground(options.footage, footage);
  const auto character = upload_scene(device, std::move(loaded), options.scene);
  const std::vector<uint32_t> animations = render::choose_animations(character->scene(), options.scene.animations);
  const studio::Placement placement = footage.place(character->bounds());
  const std::unique_ptr<studio::Compositor> compositor = footage.make_compositor(*character, placement);

  render::RendererDesc desc = renderer_desc(device, options.scene, options.pass);
  desc.extent = {footage.backdrop().photo.width, footage.backdrop().photo.height};
  studio::Compositor::adapt(desc.settings);
  desc.extensions.push_back({studio::Compositor::kPoint, [&](render::Frame& frame) { compositor->add_passes(frame); }});
  render::Renderer renderer(character, std::move(desc));
  set_parameters(renderer, options.scene);
  const kit::FrameRate rate = options.frames_per_second > 0 ? frame_rate(options.frames_per_second)
                                                            : footage.pictures().rate().value_or(kit::FrameRate{});
  read->paths.insert(read->paths.end(), {options.footage.background, options.footage.depth.path});
  const InputFiles inputs(read->paths);
  read.reset();
  const uint64_t expected = options.frames != 0 ? options.frames : footage.pictures().estimated_count();
  CompositeOutputs outputs(options.outputs, renderer, footage.pictures().video_like_it(rate), inputs, expected);

  const render::Bounds& bounds = character->bounds();
  CompositeReport report{device_name(host), {}, placement.position, placement.scale * (bounds.high.y - bounds.low.y)};
  const uint32_t most = options.frames != 0 ? options.frames : footage.pictures().is_still() ? 1 : UINT32_MAX;
  TimeLog log;
  HiddenWatch hidden;
  {
    Progress progress(expected, "frames", most > 1 && !options.pass.quiet);
    for (int frame = 0;; ++frame) {
      const double seconds = options.start_seconds + 1.0 * frame * rate.seconds / rate.frames;
      render::Shot shot{.pose = render::pose_at(character->scene(), animations, seconds)};
      compositor->direct(shot);
      log.add(renderer.render(shot));
      report.lights.push_back(footage.backdrop().light);
      if (!options.footage.depth.path.empty()) hidden.look(device, renderer.images());
      outputs.take_background(footage);
      const bool is_last = report.lights.size() == most || !footage.advance();
      outputs.write(device, frame, is_last);
      progress.advance();
      if (is_last) break;
      compositor->set_backdrop(footage.backdrop());
    }
  }
  for (const auto& [name, milliseconds] : log.medians()) report.times.emplace_back(name, milliseconds);
  report.outputs = outputs.paths();
  hidden.warn(options.footage.depth.path);
  fmt::print("{}", format_composite(report, options.pass.json));
}

}  // namespace

void add_composite_command(CommandLine& program) {
  auto [command, options] =
      program.add("composite", "Put an animated character into a photo or a video", composite_command);
  command.option("SCENE", options.path, "The character: a .gltf, .glb, .obj or .ply file").required().value_name("");
  command
      .option("-o,--output", options.outputs,
              "An image, video, .npy file, folder or pattern such as %04d.png\n"
              "NAME is color, shadow, matte, another of the renderer's images or a pass's output")
      .value_name("[NAME=]FILE");
  command.flag("--view", options.view, "Show it in the viewer, in place of writing files");
  add_footage_options(command, options.footage);
  command.option("--animation", options.scene.animations, "A name, an index or none; repeat it to play several")
      .value_name("NAME");
  command.option("--time", options.start_seconds, "Of the animation in the first frame (default: 0)")
      .range(-1e9, 1e9)
      .value_name("SECONDS");
  command.option("--frames", options.frames, "The most to draw (default: all of a video, or 1)").range(1, 1000000);
  command.option("--fps", options.frames_per_second, "Frames a second (default: the video's, or 30)")
      .range(0.001, 1000);
  command.option("--spp", options.scene.settings.samples, "Samples of the character for each pixel (default: 4)")
      .range(1, 4096);
  add_user_pass_options(command, options.scene);
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
