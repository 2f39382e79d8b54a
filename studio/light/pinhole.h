// The camera that took a photo.
#pragma once

#include <glm/mat4x4.hpp>
#include <glm/vec2.hpp>

#include <cmath>

namespace studio {

// In pixels, from the top left corner of the image: the first pixel's centre is at (0.5, 0.5).
struct Intrinsics {
  glm::uvec2 size{0};
  glm::vec2 focal{0};
  glm::vec2 principal{0};

  // With square pixels and a centred axis.
  static Intrinsics from_focal(glm::uvec2 size, float focal) {
    return {size, glm::vec2(focal), glm::vec2(size) / 2.0F};
  }
  static Intrinsics from_vertical_fov(glm::uvec2 size, float radians) {
    return from_focal(size, static_cast<float>(size.y) / 2 / std::tan(radians / 2));
  }

  float vertical_fov() const { return 2 * std::atan(static_cast<float>(size.y) / 2 / focal.y); }
  Intrinsics resized(glm::uvec2 new_size) const {
    const glm::vec2 factor = glm::vec2(new_size) / glm::vec2(size);
    return {new_size, focal * factor, principal * factor};
  }

  // On the camera's axes, as in glTF: x right, y up, looking along -z. Depth is -z.
  glm::vec3 point_at(glm::vec2 pixel, float depth) const {
    const glm::vec2 slope = (pixel - principal) / focal;
    return glm::vec3(slope.x, -slope.y, -1) * depth;
  }
  glm::vec2 pixel_of(const glm::vec3& point) const {
    return glm::vec2(-point.x, point.y) / point.z * focal + principal;
  }
};

struct Pinhole {
  Intrinsics intrinsics;
  glm::mat4 world_from_camera{1};  // without scale
};

}  // namespace studio
