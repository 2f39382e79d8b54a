// Reads a composite's background, depth and camera track, follows its light, and places the character.
#include "apps/footage.h"

#include <fmt/format.h>
#include <glm/ext/matrix_transform.hpp>

#include "apps/run_inputs.h"
#include "apps/scene_options.h"
#include "base/median.h"
#include "kit/files/picture.h"
#include "studio/fit/depth_probe.h"
#include "studio/fit/findings.h"

namespace app {
namespace {

constexpr float kDefaultSpan = 0.35F;  // of the picture's height, for a character whose size is not given
constexpr float kDefaultFov = 0.8F;

// For a light file with no camera: someone who stands and looks down at the origin.
studio::Pinhole default_camera(glm::uvec2 size) {
  return {studio::Intrinsics::from_vertical_fov(size, kDefaultFov),
          glm::inverse(glm::lookAt(glm::vec3(0, 1.5F, 3), glm::vec3(0, 0.3F, 0), glm::vec3(0, 1, 0)))};
}

// The compositor takes 8-bit sRGB as it is, and all else as linear halves.
kit::Image for_compositor(const kit::Image& image) {
  if (image.type == kit::SampleType::U8) return kit::convert(image, 4, image.type);
  return to_image(to_pixels(image, TP_CONTENT_COLOR), image.width, image.height, kit::SampleType::F16,
                  TP_CONTENT_COLOR);
}

std::optional<studio::Mesh> load_probe(const std::string& path, const studio::LightFile& file) {
  if (path.empty()) return std::nullopt;
  const render::Scene scene = load_scene_and_warn(path);
  studio::Mesh mesh = studio::make_mesh(scene, render::rest_pose(scene), studio::LightTracker::kSize);
  studio::apply_materials(file.materials, mesh);
  return mesh;
}

bool is_in_picture(glm::vec2 uv) { return std::min(uv.x, uv.y) >= 0 && std::max(uv.x, uv.y) <= 1; }

// Of the measurements within a hundredth of the image's width.
std::optional<float> depth_near(const studio::DepthMap& depth, glm::vec2 uv) {
  const auto reach = static_cast<int>(depth.size.x / 100 + 1);
  const glm::ivec2 middle = uv * glm::vec2(depth.size), last = glm::min(middle + reach, glm::ivec2(depth.size) - 1);
  std::vector<float> found;
  for (int y = std::max(middle.y - reach, 0); y <= last.y; ++y) {
    for (int x = std::max(middle.x - reach, 0); x <= last.x; ++x) {
      if (depth.at({x, y}) > 0) found.push_back(depth.at({x, y}));
    }
  }
  return found.empty() ? std::nullopt : std::optional(tensorpass::median(found));
}

}  // namespace

void add_footage_options(Command& command, FootageOptions& options) {
  command.option("--light", options.light, "A light file from `tensorpass fit`").required().value_name("FILE");
  command.option("--background", options.background, "An image, a folder of frames or a video")
      .required()
      .value_name("FILE");
  add_depth_options(command, options.depth, "The background's depth: an image, an .npy file, a folder or a video");
  add_lens_options(command, options.lens);
  command.option("--track", options.track, "The camera in each frame; with it, the light follows the video")
      .value_name("FILE");
  command
      .option("--probe", options.probe, "The scene that was fitted, to follow the light on (default: depth or ground)")
      .value_name("SCENE");
  command.flag("--fixed-light", options.fixed_light, "Keep the light file's light in every frame");
  add_numbers(
      command, "--at", {2}, [&options](const std::vector<float>& n) { options.pixel = {n[0], n[1]}; },
      "The pixel of the first frame on which the character stands")
      .value_name("X,Y");
  add_numbers(
      command, "--position", {3}, [&options](const std::vector<float>& n) { options.position = {n[0], n[1], n[2]}; },
      "Or its place in the light's world (default: the light file's ground point)")
      .value_name("X,Y,Z");
  command.option("--height", options.height, "Its height in that world (default: to fill a third of the picture)")
      .range(1e-6, 1e9);
  command.option("--scale", options.scale, "Or the factor on its own size").range(1e-9, 1e9);
  command.option("--turn", options.turn_degrees, "Counter-clockwise, as seen from above")
      .range(-1e6, 1e6)
      .value_name("DEGREES");
}

render::Scene load_character(const std::string& path) {
  render::Scene scene = load_scene_and_warn(path);
  scene.lights.clear();
  return scene;
}

FrameSource::FrameSource(const std::string& path) : path_(path), files_(frame_files(path)) {
  if (!files_.empty()) return;
  is_still_ = !kit::is_video_path(path);
  if (is_still_) {
    files_ = {path};
  } else {
    video_ = std::make_unique<kit::VideoReader>(path);
  }
}

std::optional<FrameSource::Frame> FrameSource::next() {
  if (!video_) return taken_ < files_.size() ? std::optional(Frame{files_[taken_++]}) : std::nullopt;
  std::optional<kit::Image> image = video_->read();
  if (!image) return std::nullopt;
  return Frame{fmt::format("{}, frame {}", path_, taken_++), std::move(image)};
}

Footage::Footage(const kit::Device& device, FootageOptions options)
    : device_(device),
      options_(std::move(options)),
      file_(studio::read_light_file(options_.light)),
      pictures_(options_.background),
      backdrop_{.light = file_.light} {
  if (options_.pixel && options_.position) kit::refuse("--at and --position both place the character\n  give one");
  if (options_.height > 0 && options_.scale > 0)
    kit::refuse("--height and --scale both size the character\n  give one");
  if (!options_.track.empty()) track_ = studio::read_camera_track(options_.track);
  if (!options_.depth.path.empty()) depths_.emplace(options_.depth.path);
  if (!track_.empty() && !pictures_.is_still() && !options_.fixed_light) {
    tracker_.emplace(device, file_.light, load_probe(options_.probe, file_));
  } else if (!options_.probe.empty()) {
    kit::refuse("--probe is for following the light through a video\n  it needs --track, and no --fixed-light");
  }
  if (!read_frame()) kit::refuse("{}: it has no frames", options_.background);
  const glm::vec2 focal = backdrop_.camera.intrinsics.focal;
  if (std::abs(focal.x / focal.y - 1) > 0.02F) {
    fmt::print(stderr, "warning: the camera's pixels are not square, but the character is drawn as if they were\n");
  }
  if (depths_ && !file_.metres_per_unit) {
    fmt::print(stderr, "warning: {} has no metres_per_unit, so its world is taken to be in metres\n", options_.light);
  }
}

bool Footage::advance() {
  ++frame_;
  return read_frame();
}

studio::Pinhole Footage::camera_for(glm::uvec2 size) const {
  studio::Pinhole camera = file_.cameras.empty() ? default_camera(size) : file_.cameras[0];
  if (!track_.empty()) {
    if (frame_ >= track_.size() && track_.size() > 1) {
      kit::refuse(
          "{}: the track has {} cameras, and the background has more frames\n  give one for each, or stop with "
          "--frames {}",
          options_.track, track_.size(), track_.size());
    }
    const studio::Pinhole& tracked = track_[std::min(frame_, track_.size() - 1)];
    camera = {tracked.intrinsics.size.x > 0 ? tracked.intrinsics : camera.intrinsics, tracked.world_from_camera};
  }
  const studio::Intrinsics lens = options_.lens.for_size(size).value_or(camera.intrinsics);
  if (!have_one_shape(lens.size, size) && frame_ == 0) {
    fmt::print(stderr,
               "warning: the camera is for {}x{} and the background is {}x{}; its vertical field of view is kept\n",
               lens.size.x, lens.size.y, size.x, size.y);
  }
  camera.intrinsics = have_one_shape(lens.size, size)
                          ? lens.resized(size)
                          : studio::Intrinsics::from_vertical_fov(size, lens.vertical_fov());
  return camera;
}

// A sequence of depth that ends early has dropped out.
void Footage::read_depth() {
  if (!depths_ || (depths_->is_still() && frame_ > 0)) return;
  const std::optional<FrameSource::Frame> frame = depths_->next();
  if (!frame) {
    if (backdrop_.depth)
      fmt::print(stderr, "warning: {}: the depth ends after {} frames\n", options_.depth.path, frame_);
    backdrop_.depth.reset();
    return;
  }
  backdrop_.depth =
      frame->image ? options_.depth.convert(*frame->image, frame->name) : options_.depth.read(frame->name);
  if (frame_ == 0) sensor_ = options_.depth.sensor(backdrop_.depth->size, backdrop_.camera.intrinsics.size);
  if (depths_->is_still() && backdrop_.depth->measured_share() == 0) {
    kit::refuse("{}: the depth image has no measurement in it", frame->name);
  }
}

bool Footage::read_frame() {
  std::optional<FrameSource::Frame> frame;
  if (frame_ == 0 || !pictures_.is_still()) {
    frame = pictures_.next();
    if (!frame) return false;
    if (!frame->image) frame->image = kit::read_image(frame->name);
    const kit::Image& first = backdrop_.photo;
    if (frame_ > 0 && (frame->image->width != first.width || frame->image->height != first.height)) {
      kit::refuse("{}: it is {}x{}, and the frames before it are {}x{}", frame->name, frame->image->width,
                  frame->image->height, first.width, first.height);
    }
    backdrop_.photo = for_compositor(*frame->image);
  }
  backdrop_.camera = camera_for({backdrop_.photo.width, backdrop_.photo.height});
  read_depth();
  if (tracker_) {
    backdrop_.light =
        tracker_->update(to_photo(*frame->image, frame->name), backdrop_.camera, [this] { return probe_surface(); });
  }
  if (frame && !pictures_.is_video()) {
    const bool is_plain = !frame->image->has_alpha() && frame->image->type == kit::SampleType::U8;
    exact_picture_ = is_plain ? std::nullopt : std::move(frame->image);
  }
  return true;
}

studio::DepthMap Footage::registered_depth() const {
  if (!backdrop_.depth) return {};
  studio::DepthMap depth =
      studio::DepthRegistration(device_).run(*backdrop_.depth, sensor_, backdrop_.camera.intrinsics);
  for (float& value : depth.metres) value /= file_.metres_per_unit.value_or(1);
  return depth;
}

studio::DepthMap Footage::probe_surface() const {
  studio::DepthMap depth = registered_depth();
  if (depth.measured_share() > 0.1F) return depth;
  return studio::depth_of_ground(backdrop_.camera, file_.ground.value_or(studio::Ground{}).point.y,
                                 studio::LightTracker::kSize);
}

glm::vec3 Footage::point_under(glm::vec2 pixel) const {
  const studio::Pinhole& camera = backdrop_.camera;
  const glm::vec2 uv = pixel / glm::vec2(camera.intrinsics.size);
  if (!is_in_picture(uv)) {
    kit::refuse("--at {},{} is outside the {}x{} background", pixel.x, pixel.y, camera.intrinsics.size.x,
                camera.intrinsics.size.y);
  }
  const glm::vec3 eye = camera.world_from_camera[3],
                  ray = glm::mat3(camera.world_from_camera) * camera.intrinsics.point_at(pixel, 1);
  const float to_ground = (file_.ground.value_or(studio::Ground{}).point.y - eye.y) / ray.y;
  const float depth = depth_near(registered_depth(), uv).value_or(to_ground);
  if (!std::isnormal(depth) || depth < 0)
    kit::refuse("--at {},{} is above the horizon\n  choose a pixel on the ground", pixel.x, pixel.y);
  return eye + ray * (std::abs(to_ground / depth - 1) < 0.04F ? to_ground : depth);
}

studio::Placement Footage::place(const render::Bounds& bounds) const {
  if (bounds.empty() || bounds.radius() == 0) kit::refuse("the scene has nothing to draw");
  const studio::Pinhole& camera = backdrop_.camera;
  const glm::vec3 position = options_.pixel ? point_under(*options_.pixel)
                                            : options_.position.value_or(file_.ground.value_or(studio::Ground{}).point);
  const glm::vec3 seen = glm::inverse(camera.world_from_camera) * glm::vec4(position, 1);
  const glm::vec2 uv = camera.intrinsics.pixel_of(seen) / glm::vec2(camera.intrinsics.size);
  const float depth = -seen.z;
  if (depth <= 0 || !is_in_picture(uv)) fmt::print(stderr, "warning: the character stands outside the first frame\n");
  const float height = bounds.high.y - bounds.low.y;
  if (options_.height > 0 && height == 0) kit::refuse("the scene is flat, so --height cannot size it\n  give --scale");
  if (depth <= 0 && options_.height + options_.scale == 0)
    kit::refuse("the character is behind the camera\n  place it with --at or --position");
  const double scale = options_.scale > 0 ? options_.scale
                       : options_.height > 0
                           ? options_.height / height
                           : kDefaultSpan * depth * std::tan(camera.intrinsics.vertical_fov() / 2) / bounds.radius();
  return {position, static_cast<float>(scale), glm::radians(static_cast<float>(options_.turn_degrees))};
}

std::unique_ptr<studio::Compositor> Footage::make_compositor(const render::GpuScene& character,
                                                             const studio::Placement& placement) const {
  auto compositor =
      std::make_unique<studio::Compositor>(character, placement, sensor_, file_.metres_per_unit.value_or(1));
  compositor->set_backdrop(backdrop_);
  return compositor;
}

}  // namespace app
