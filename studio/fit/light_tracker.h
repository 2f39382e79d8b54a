// Follows the light through a video, refining each frame's from the last one's.
#pragma once

#include "studio/depth/depth_map.h"
#include "studio/fit/photo.h"

namespace studio {

class LightTracker {
 public:
  static constexpr uint32_t kSize = 64;  // of the images that it compares

  // With `object`, that mesh is the probe, and its albedo is known. Otherwise a surface is the probe, and the albedo
  // that explains it in the frame where it is first seen is kept for the frames after.
  LightTracker(const kit::Device& device, const Light& light, std::optional<Mesh> object);

  // `surface` is called when a new one is needed, and gives depth in the world's units, in the camera's view. The light
  // stays as it was while no probe is in sight.
  const Light& update(const Photo& frame, const Pinhole& camera, const std::function<DepthMap()>& surface);

 private:
  // Gives the number of trusted pixels that the mesh covers.
  float look(const Photo& frame, const Pinhole& camera);
  void adopt_surface(const Photo& frame, const Pinhole& camera, const DepthMap& depth);
  void refine();

  Problem problem_;
  bool has_object_;
  Mesh mesh_;
  float unit_;  // of irradiance, which makes the first light's about 1
  float first_coverage_ = 0;
  Estimate estimate_;
  std::vector<Target> targets_;
  std::vector<glm::vec4> render_;
  Light steady_;
};

}  // namespace studio
