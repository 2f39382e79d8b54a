// The real world's side of a composite, frame by frame: pictures, depth, cameras and the light.
#pragma once

#include "apps/photo_options.h"
#include "kit/files/video.h"
#include "studio/composite/compositor.h"
#include "studio/fit/light_tracker.h"

namespace app {

struct FootageOptions {
  std::string light, background, track, probe;
  LensOptions lens;
  DepthOptions depth;
  bool fixed_light = false;
  // Of the character.
  std::optional<glm::vec2> pixel;
  std::optional<glm::vec3> position;
  double height = 0, scale = 0, turn_degrees = 0;
};

// --light, --background and the rest.
void add_footage_options(Command& command, FootageOptions& options);

// Without the scene's own lights, since the photo's light is all there is.
render::Scene load_character(const std::string& path);

// An image, a folder of them, or a video.
class FrameSource {
 public:
  explicit FrameSource(const std::string& path);

  bool is_still() const { return is_still_; }
  bool is_video() const { return video_ != nullptr; }
  uint64_t estimated_count() const { return video_ ? video_->info().frame_count : files_.size(); }
  std::optional<kit::FrameRate> rate() const { return video_ ? std::optional(video_->info().rate) : std::nullopt; }
  // With its sound, the shape of its pixels and its colour tags, if it is a video.
  kit::VideoOptions video_like_it(kit::FrameRate rate) const {
    if (!video_) return {rate};
    return {rate, path_, video_->info().pixel_aspect, video_->info().color};
  }

  // Of a video there is the image; of the others, the name is the file to read.
  struct Frame {
    std::string name;
    std::optional<kit::Image> image;
  };
  std::optional<Frame> next();

 private:
  std::string path_;
  bool is_still_ = false;
  std::vector<std::string> files_;
  std::unique_ptr<kit::VideoReader> video_;
  size_t taken_ = 0;
};

class Footage {
 public:
  // Reads the first frame.
  Footage(const kit::Device& device, FootageOptions options);

  const FrameSource& pictures() const { return pictures_; }
  const studio::Backdrop& backdrop() const { return backdrop_; }
  const studio::LightFile& light_file() const { return file_; }
  // The picture as its file has it, if that has alpha or over 8 bits: the backdrop's copy is rounded to halves.
  const std::optional<kit::Image>& exact_picture() const { return exact_picture_; }
  // In the world's units and the camera's view. It is empty if the frame has none.
  studio::DepthMap registered_depth() const;
  // Moves to the next frame, or gives false after the last. A still picture never ends.
  bool advance();

  // Where the options put a character of those bounds. Call it on the first frame.
  studio::Placement place(const render::Bounds& bounds) const;
  // With the first frame as its backdrop.
  std::unique_ptr<studio::Compositor> make_compositor(const render::GpuScene& character,
                                                      const studio::Placement& placement) const;

 private:
  bool read_frame();
  studio::Pinhole camera_for(glm::uvec2 size) const;
  void read_depth();
  studio::DepthMap probe_surface() const;
  glm::vec3 point_under(glm::vec2 pixel) const;

  const kit::Device& device_;
  FootageOptions options_;
  studio::LightFile file_;
  std::vector<studio::Pinhole> track_;
  FrameSource pictures_;
  std::optional<FrameSource> depths_;
  studio::DepthSensor sensor_;
  std::optional<studio::LightTracker> tracker_;
  studio::Backdrop backdrop_;
  std::optional<kit::Image> exact_picture_;
  size_t frame_ = 0;
};

}  // namespace app
