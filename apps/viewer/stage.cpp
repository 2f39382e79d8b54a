// Loads what a request names, renders its set-ups from one camera, and compares them.
#include "apps/viewer/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "apps/viewer/files.h"
#include "base/path.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"

namespace viewer {
namespace {

constexpr double kLookMilliseconds = 200;   // between looks at the files
constexpr double kSampleMilliseconds = 30;  // of progressive rendering between pictures

std::string name_or_number(const std::string& name, size_t index) {
  return name.empty() ? fmt::format("number {}", index + 1) : name;
}

SceneInfo describe(const std::string& path, const render::GpuScene& gpu) {
  const render::Scene& scene = gpu.scene();
  SceneInfo info{.path = path, .default_clips = render::default_animations(scene)};
  for (const render::Animation& animation : scene.animations) {
    info.clips.push_back({name_or_number(animation.name, info.clips.size()), animation.duration});
  }
  for (const render::NodeCamera& camera : scene.cameras)
    info.cameras.push_back(name_or_number(camera.name, info.cameras.size()));
  if (!gpu.bounds().empty() && gpu.bounds().radius() > 0) info.radius = gpu.bounds().radius();
  return info;
}

// The largest size within the request's that both divisors divide, so that the two results line up.
glm::uvec2 picture_size(const Request& request, const std::array<uint32_t, 2>& divisors) {
  if (request.rendered_size) return *request.rendered_size * std::ranges::max(divisors);
  const uint32_t unit = std::lcm(divisors[kA], divisors[kB]);
  return glm::max(request.size / unit, 1U) * unit;
}

void add_once(std::vector<std::string>& messages, const std::string& message) {
  if (!message.empty() && std::ranges::find(messages, message) == messages.end()) messages.push_back(message);
}

}  // namespace

Stage::Stage(const Options& options) : options_(options), device_(device_options()) {
  report_.device = device_.properties().deviceName;
}

kit::DeviceOptions Stage::device_options() {
  kit::DeviceOptions device = options_.device;
  device.log = [this](tp_log_level level, const char* text) {
    if (level == TP_LOG_WARNING) {
      const std::scoped_lock lock(log_mutex_);
      add_once(logged_warnings_, text);
    } else if (options_.device.log) {
      options_.device.log(level, text);
    }
  };
  return device;
}

const Report& Stage::step(const Request& request) {
  const bool look_again = request.hot_reload && since_look_.milliseconds() > kLookMilliseconds;
  if (look_again) since_look_ = {};
  report_.activity.clear();
  report_.continuous = request.continuous.value_or(!device_.is_software());
  has_work_ = false;

  load_files(request, look_again);
  const Sides sides{load_side(kA, request, look_again), load_side(kB, request, look_again)};
  // Both wait for either, so that the two pictures are always of one shot.
  const bool ready = std::ranges::all_of(
      std::array{kA, kB}, [&](size_t index) { return sides[index] != nullptr || !request.shown[index]; });
  if (ready && scene_.value()) {
    render(request, sides);
    paint_sides(request, sides);
  }
  measure_sides(request);
  gather_messages(request);
  report_.settled = report_.activity.empty() && !figures_.busy() &&
                    std::ranges::none_of(sides, [](const Side* side) { return side != nullptr && side->unsettled(); });
  return report_;
}

void Stage::load_files(const Request& request, bool look_again) {
  const auto key_for = [&](const std::string& path, const std::optional<FileKey>& last) {
    return last && last->path == path && !look_again ? *last : FileKey{path, file_stamp(path)};
  };
  scene_.update(key_for(request.scene, scene_.key()), [this](const FileKey& key) {
    render::Scene scene =
        options_.hooks.load_scene ? options_.hooks.load_scene(key.path) : render::load_scene(key.path);
    const auto gpu = std::make_shared<const render::GpuScene>(device_, std::move(scene), options_.neural);
    const auto info = std::make_shared<SceneInfo>(describe(key.path, *gpu));
    if (options_.hooks.choose_clips && key.path == options_.request.scene)
      info->default_clips = options_.hooks.choose_clips(gpu->scene());
    return std::make_shared<const LoadedScene>(LoadedScene{gpu, info});
  });
  environment_.update(key_for(request.environment, environment_.key()), [this](const FileKey& key) {
    return key.path.empty()
               ? nullptr
               : std::make_shared<const render::GpuEnvironment>(device_, render::load_environment(key.path));
  });
  if (environment_.busy())
    report_.activity =
        "Loading " + (request.environment.empty() ? "the sky" : tensorpass::file_name(request.environment));
  if (scene_.busy()) report_.activity = "Loading " + tensorpass::file_name(request.scene);
  if (scene_.value()) report_.scene = scene_.value()->info;
}

Side* Stage::load_side(size_t index, const Request& request, bool look_again) {
  if (!request.shown[index] || !scene_.value()) return nullptr;
  Background<SideKey, Side>& slot = sides_[index];
  const Setup& setup = request.setups[index];
  SideKey key{.scene = scene_.value()->gpu, .retry_stamp = slot.key() ? slot.key()->retry_stamp : 0};
  std::ranges::copy_if(setup.passes, std::back_inserter(key.passes), &PassChoice::enabled);
  if (std::ranges::find(key.passes, request.pick.pass, &PassChoice::path) != key.passes.end()) {
    key.tensor = request.pick.name;
    key.tensor_pass = request.pick.pass;
  }
  if (look_again && slot.value()) key.retry_stamp = slot.value()->retry_stamp().value_or(key.retry_stamp);
  slot.update(key, [this, settings = setup.settings](const SideKey& wanted) {
    return std::make_shared<Side>(wanted, settings, options_);
  });
  if (slot.busy())
    report_.activity = fmt::format("{} {}", key.passes.empty() ? "Preparing" : "Compiling", kSideNames[index]);

  Side* side = slot.value().get();
  if (side == nullptr || side->key().scene != key.scene) return nullptr;
  if (look_again) side->start_reload();
  if (side->finish_reload()) return side;
  report_.activity = fmt::format("Reloading {}", kSideNames[index]);
  return nullptr;
}

render::Shot Stage::make_shot(const View& view, glm::uvec2 size) {
  const render::Scene& scene = scene_.value()->gpu->scene();
  const bool applies = view.scene == report_.scene->path;
  std::vector<uint32_t> clips = applies ? view.clips : report_.scene->default_clips;
  std::erase_if(clips, [&](uint32_t clip) { return clip >= scene.animations.size(); });
  render::Shot shot{.pose = render::pose_at(scene, clips, applies ? view.seconds : 0, view.loop)};
  if (applies && view.scene_camera && *view.scene_camera < scene.cameras.size()) {
    shot.camera = render::place(scene.cameras[*view.scene_camera], shot.pose);
  } else if (applies && view.camera) {
    shot.camera = *view.camera;
  } else {
    if (framing_.scene != report_.scene || framing_.size != size) {
      framing_ = {report_.scene, size,
                  render::choose_camera(scene, static_cast<float>(size.x) / static_cast<float>(size.y))};
    }
    shot.camera = framing_.camera;
  }
  shot.seconds = static_cast<float>(std::exchange(since_frame_, {}).milliseconds() / 1000);
  if (options_.hooks.amend_shot) options_.hooks.amend_shot(shot);
  return shot;
}

void Stage::render(const Request& request, const Sides& sides) {
  std::array<uint32_t, 2> divisors{1, 1};
  for (const size_t index : {kA, kB}) {
    const uint32_t chosen = request.setups[index].divisor;
    if (sides[index] != nullptr) divisors[index] = chosen != 0 ? chosen : sides[index]->magnification();
  }
  const glm::uvec2 size = picture_size(request, divisors);
  std::optional<render::Shot> shot;
  for (const size_t index : {kA, kB}) {
    Side* side = sides[index];
    if (side == nullptr) continue;
    const Setup& setup = request.setups[index];
    side->follow({setup, request.view, size / divisors[index], environment_.value()});
    const bool endless = report_.continuous && !setup.settings.progressive;
    if (!side->unsettled() && !endless) continue;
    if (!shot) shot = make_shot(request.view, size);
    const tensorpass::Stopwatch watch;
    do {
      side->render(*shot);
    } while (setup.settings.progressive && side->unsettled() && watch.milliseconds() < kSampleMilliseconds);
    has_work_ = has_work_ || endless || side->unsettled();
  }
  if (shot) report_.camera = shot->camera;
}

void Stage::paint_sides(const Request& request, const Sides& sides) {
  const Pick& pick = request.pick;
  std::array<std::shared_ptr<const Texels>, 2> texels;
  for (const size_t index : {kA, kB}) {
    if (sides[index] != nullptr) texels[index] = sides[index]->read(pick);
  }
  const auto is_picked = [&](size_t index) { return texels[index] && texels[index]->name == pick.name; };
  const auto channel_of = [&](size_t index) {
    return is_picked(index) && pick.pass.empty() && pick.channel < texels[index]->channels ? pick.channel
                                                                                           : std::nullopt;
  };
  std::optional<Range> range = pick.range;  // one for both, so that equal values look equal
  for (const size_t index : {kA, kB}) {
    if (pick.range || !is_picked(index)) continue;
    const Range own = natural_range(*texels[index], channel_of(index));
    range = {std::min(own.low, range.value_or(own).low), std::max(own.high, range.value_or(own).high)};
  }
  for (const size_t index : {kA, kB}) {
    std::shared_ptr<const Picture> picture = report_.sides[index].picture;
    const Range shown = is_picked(index) ? *range : Range{};
    if (texels[index] && (!picture || picture->texels != texels[index] || picture->channel != channel_of(index) ||
                          picture->range != shown)) {
      picture = std::make_shared<Picture>(paint(texels[index], channel_of(index), shown));
    }
    report_.sides[index] = sides[index] != nullptr ? sides[index]->report() : SideReport{};
    if (texels[index]) report_.sides[index].picture = picture;
  }
}

void Stage::measure_sides(const Request& request) {
  const Pictures pictures{report_.sides[kA].picture, report_.sides[kB].picture};
  const bool paired = request.shown[kA] && request.shown[kB] && pictures[kA] && pictures[kB];
  figures_.update(paired ? pictures : Pictures{}, [](const Pictures& pair) {
    return pair[kA] ? std::make_shared<const Figures>(measure(*pair[kA], *pair[kB])) : nullptr;
  });
  report_.no_figures = paired ? figures_.error() : "";
  report_.figures = paired && report_.no_figures.empty() ? figures_.value() : nullptr;
}

void Stage::gather_messages(const Request& request) {
  report_.errors.clear();
  add_once(report_.errors, scene_.error());
  add_once(report_.errors, environment_.error());
  {
    const std::scoped_lock lock(log_mutex_);
    report_.warnings = logged_warnings_;
  }
  for (const size_t index : {kA, kB}) {
    if (!request.shown[index]) continue;
    add_once(report_.errors, sides_[index].error());
    if (const std::shared_ptr<Side>& side = sides_[index].value()) {
      for (const std::string& error : side->errors()) add_once(report_.errors, error);
      add_once(report_.warnings, side->warning());
    }
  }
  if (!scene_.value()) return;
  for (const std::string& warning : scene_.value()->gpu->scene().warnings) {
    add_once(report_.warnings, fmt::format("{}: {}", report_.scene->path, warning));
  }
}

}  // namespace viewer
