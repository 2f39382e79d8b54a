// Says what each frame of a sequence shows: the scene's pose, and the camera.
#pragma once

#include "render/frame.h"
#include "render/scene/camera_path.h"

namespace render {

struct DirectorDesc {
  double frames_per_second = 30;
  double start_seconds = 0;
  std::vector<std::string> animations;  // as for choose_animations
  std::string camera;                   // one of the scene's, by name or index
  std::string camera_path;              // a file
  std::optional<double> orbit_degrees;  // between frames; by default 1 if nothing else moves
};

class Director {
 public:
  // `scene` must outlive it. `aspect` is the frame's width over its height.
  Director(const Scene& scene, DirectorDesc desc, float aspect);

  Shot shot(int64_t frame) const;
  bool is_cut(int64_t frame) const;
  // How many frames the camera path lasts; 1 if there is none.
  double path_frames() const;

 private:
  double time(int64_t frame) const;

  const Scene& scene_;
  DirectorDesc desc_;
  std::vector<uint32_t> animations_;
  Camera fixed_;
  const NodeCamera* carried_ = nullptr;
  std::optional<CameraPath> path_;
  double orbit_degrees_ = 0;
};

// Each of `wanted` is a name, an index or "none". With none listed, the scene's default ones.
std::vector<uint32_t> choose_animations(const Scene& scene, std::span<const std::string> wanted);

}  // namespace render
