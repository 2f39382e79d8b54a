// tensorpass capture: writes sequences of cheap frames and converged targets, to train on.
#include <algorithm>
#include <charconv>

#include "apps/capture_job.h"
#include "apps/json_report.h"
#include "apps/progress.h"
#include "apps/setup.h"
#include "render/director.h"
#include "render/scene/load.h"

namespace app {
namespace {

constexpr uint32_t kMostCaptured = 100000;  // sequences, or frames of one: files are numbered in five digits

struct Shard {
  uint32_t index = 0, count = 1;
};

struct CaptureOptions {
  CapturePlan plan;
  std::string folder;
  std::string images, targets;  // names between commas; empty means the default
  std::string target_mode;
  uint32_t target_samples = 0;  // 0 means the mode's default
  uint32_t target_ao_rays = 256;
  Shard shard;
  PassOptions pass;
};

Shard parse_shard(const std::string& text) {
  Shard shard;
  const char* end = text.data() + text.size();
  const auto [slash, first_error] = std::from_chars(text.data(), end, shard.index);
  if (first_error == std::errc() && slash != end && *slash == '/') {
    const auto [last, error] = std::from_chars(slash + 1, end, shard.count);
    if (error == std::errc() && last == end && shard.index < shard.count) return shard;
  }
  kit::refuse("--shard cannot be '{}'\n  write I/N with I from 0 to N - 1, such as 0/4", text);
}

// Sorted, and each once. Without a list, `usual` and the AO if there is any.
std::vector<std::string> parse_image_names(const std::string& list, std::vector<std::string> usual, bool has_ao) {
  if (list == "none") return {};
  std::vector<std::string> names;
  for (size_t start = 0, comma = 0; !list.empty() && comma != std::string::npos; start = comma + 1) {
    comma = list.find(',', start);
    names.push_back(list.substr(start, comma - start));
  }
  if (list.empty()) names = std::move(usual);
  if (list.empty() && has_ao) names.emplace_back("ao");
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

render::Settings target_settings(const CaptureOptions& options, bool writes_ao) {
  render::Settings target = options.plan.scene.settings;
  if (!options.target_mode.empty()) {
    target.mode = options.target_mode == "path" ? render::Mode::Path : render::Mode::Raster;
  }
  target.samples = options.target_samples != 0 ? options.target_samples : target.mode == render::Mode::Path ? 1024 : 64;
  target.taa = target.jitter = false;
  target.variant_distance = 0;
  if (writes_ao || target.ao != render::Ao::None) {
    target.ao = render::Ao::Traced;
    target.ao_rays = (options.target_ao_rays + target.samples - 1) / target.samples;
  }
  if (target.ao_rays > 256) kit::refuse("each sample has at most 256 AO rays\n  raise --target-spp");
  return target;
}

CapturePlan complete_plan(const CaptureOptions& options) {
  CapturePlan plan = options.plan;
  const bool has_ao = plan.scene.settings.ao != render::Ao::None;
  plan.images = parse_image_names(options.images, {"color", "radiance", "albedo", "normal", "depth", "motion"}, has_ao);
  plan.targets = parse_image_names(options.targets, {"color", "radiance"}, has_ao);
  plan.target = target_settings(options, std::ranges::count(plan.targets, "ao") > 0);
  if (!has_ao && plan.scene.passes.empty() && std::ranges::count(plan.images, "ao") > 0) {
    kit::refuse("the image 'ao' would be 1 everywhere\n  add --ao traced or --ao screen");
  }
  if (plan.images.empty() && plan.targets.empty()) kit::refuse("there are neither images nor targets to write");
  if (std::ranges::count(plan.targets, "motion") > 0) {
    kit::refuse("a target is drawn by itself, and has no motion\n  list motion in --images");
  }
  if (plan.scene.settings.auto_exposure) {
    kit::refuse("--auto-exposure would expose images and targets differently\n  set exposure = \"auto\" in a binding");
  }
  if (plan.scene.settings.variant_budget != 0) {
    kit::refuse("with --variant-budget the pictures would depend on the GPU's speed\n  use --variant-distance");
  }
  if (uint64_t{plan.sequences} * plan.scenes.size() > kMostCaptured) {
    kit::refuse("a capture has at most {} sequences\n  make several, each with its own --seed", kMostCaptured);
  }
  return plan;
}

// Throws now what would stop the run hours later.
void try_scene(const std::string& path, const SceneOptions& options) {
  if (render::is_builtin_scene(path) && options.animations.empty()) return;
  render::choose_animations(render::load_scene(path), options.animations);
}

void capture_command(const CaptureOptions& options) {
  const CapturePlan plan = complete_plan(options);
  const kit::Host host(device_options(options.pass));
  require_device(host, "capturing");
  announce_device(host, options.pass);
  const render::RendererDesc desc = renderer_desc(*host.device(), plan.scene, options.pass);

  // A shard is a run of sequences, so that it loads few scenes.
  const auto boundary = [&](uint32_t shard) {
    return static_cast<uint32_t>(uint64_t{plan.sequence_count()} * shard / options.shard.count);
  };
  const uint32_t first = boundary(options.shard.index);
  const uint32_t end = boundary(options.shard.index + 1);
  // Before the folder is made, so that a mistake in the options leaves no manifest that the mended ones contradict.
  uint32_t scene = first / plan.sequences;
  std::optional<CaptureJob> job(std::in_place, *host.device(), plan, plan.scenes[scene], desc);
  for (uint32_t later = scene + 1; later * plan.sequences < end; ++later) try_scene(plan.scenes[later], plan.scene);
  const CaptureFolder folder(options.folder, plan);

  uint64_t missing = 0;
  for (uint32_t sequence = first; sequence < end; ++sequence) {
    folder.check_origin(sequence);
    missing += folder.missing_frames(sequence);
  }
  std::optional<Progress> progress(std::in_place, missing, "frames", !options.pass.quiet);
  for (uint32_t sequence = first; sequence < end; ++sequence) {
    if (folder.has_sequence(sequence)) continue;
    if (std::exchange(scene, sequence / plan.sequences) != sequence / plan.sequences) {
      job.emplace(*host.device(), plan, plan.scenes[scene], desc);
    }
    job->run(folder, sequence, [&] { progress->advance(); });
  }
  progress.reset();

  const uint64_t kept = uint64_t{end - first} * plan.frames - missing;
  if (options.pass.json) {
    fmt::print("{}", dump({{"version", 1},
                           {"path", options.folder},
                           {"device", device_name(host)},
                           {"sequences", end - first},
                           {"frames_written", missing},
                           {"frames_kept", kept}}));
  } else {
    fmt::print("{}: {} of {} sequences; {} frames written, {} already there\n", options.folder, end - first,
               plan.sequence_count(), missing, kept);
  }
}

}  // namespace

void add_capture_command(CommandLine& program) {
  auto [command, options] = program.add("capture", "Write training data along random paths", capture_command);
  CapturePlan& plan = options.plan;
  command.option("SCENE", plan.scenes, "Files, or built-in scenes such as builtin:clutter:7")
      .required()
      .several_values();
  command.option("-o,--output", options.folder, "A new folder, or a capture to go on with")
      .required()
      .value_name("DIR");
  command.option("--sequences", plan.sequences, "Of each scene (default: 8)").range(1, kMostCaptured);
  command.option("--frames", plan.frames, "Of each sequence (default: 32)").range(1, kMostCaptured);
  command.option("--warm-up", plan.warm_up, "Frames to draw first and not write, so that history settles (default: 0)")
      .range(0, kMostCaptured);
  command.option("--fps", plan.frames_per_second, "Frames a second (default: 30)").range(0.001, 1000);
  add_size(command, plan.size, "Of the images (default: 480x270)");
  command.option("--spp", plan.scene.settings.samples, "Samples for each pixel of the images (default: 1)")
      .range(1, 1000000);
  command.option("--images", options.images, "Or none (default: color,radiance,albedo,normal,depth,motion, and any ao)")
      .value_name("LIST");
  command.option("--targets", options.targets, "Or none (default: color,radiance, and any ao)").value_name("LIST");
  command.option("--scale", plan.scale, "Targets are this many times as wide and high (default: 1)").range(1, 8);
  command.option("--target-mode", options.target_mode, "How targets are drawn (default: as --mode)")
      .one_of({"raster", "path"});
  command.option("--target-spp", options.target_samples, "Their samples for each pixel (default: 64, or 1024 for path)")
      .range(1, 1000000);
  command.option("--target-ao-rays", options.target_ao_rays, "Their AO rays for each pixel, in all (default: 256)")
      .range(1, 1000000);
  command
      .parsed_option(
          "--shard", [&shard = options.shard](const std::string& text) { shard = parse_shard(text); },
          "Write only part I of N, counted from 0")
      .value_name("I/N");
  add_scene_options(command, plan.scene);
  add_backends(command, options.pass);
  add_pass_options(command, options.pass);
}

}  // namespace app
