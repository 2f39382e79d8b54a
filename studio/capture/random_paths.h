// Seeded paths for the camera and the lights of a scene.
#pragma once

#include "render/frame.h"

namespace studio {

// Smooth motion that stays within `reach` of 0 on each axis.
struct Sway {
  glm::vec3 reach{0}, radians_a_second{0}, phase{0};

  glm::vec3 at(double seconds) const;
};

// What one frame of a path shows.
struct Moment {
  render::Shot shot;
  float environment_rotation = 0;  // radians
  float environment_gain = 1;
};

// The camera starts in open space, looking at a surface, and sways no further than the room round it. So a path can be
// of any length. Only something that moves can run into it.
class RandomPath {
 public:
  // The scene must outlive it, and is refused if it has nothing to look at.
  RandomPath(const render::Scene& scene, std::vector<uint32_t> animations, uint32_t seed);

  Moment at(double seconds) const;

 private:
  const render::Scene& scene_;
  std::vector<uint32_t> animations_;
  double start_seconds_ = 0;
  glm::vec3 eye_{0}, target_{0};
  float vertical_fov_ = 0;
  Sway eye_sway_, target_sway_, roll_sway_, lamp_sway_, gain_sway_;
  float sky_start_ = 0, sky_speed_ = 0;
};

}  // namespace studio
