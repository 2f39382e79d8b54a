// Orbits, pans and flies a camera.
#include "apps/viewer/navigation.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <cmath>

namespace viewer {
namespace {

constexpr glm::vec3 kUp{0, 1, 0};

glm::vec3 axis(const render::Camera& camera, int index) { return camera.world_from_camera[index]; }

render::Camera moved(render::Camera camera, glm::vec3 offset) {
  camera.world_from_camera[3] += glm::vec4(offset, 0);
  return camera;
}

// About the point that is `pivot` ahead. The axes are made anew, so that rounding does not add up to a roll.
render::Camera turned(render::Camera camera, glm::vec2 radians, float pivot) {
  constexpr float kSteepest = 1.55F;
  const glm::vec3 old_right = axis(camera, 0), old_backward = axis(camera, 2);
  const float yaw = std::atan2(-old_right.z, old_right.x) - radians.x;
  const float pitch = std::clamp(std::asin(std::clamp(old_backward.y, -1.0F, 1.0F)) + radians.y, -kSteepest, kSteepest);
  const glm::vec3 right(std::cos(yaw), 0, -std::sin(yaw));
  const glm::vec3 backward = glm::cross(right, kUp) * std::cos(pitch) + kUp * std::sin(pitch);
  camera.world_from_camera = glm::mat4(glm::mat4x3(right, glm::cross(backward, right), backward, axis(camera, 3)));
  return moved(camera, (backward - old_backward) * pivot);
}

}  // namespace

render::Camera with_focus(render::Camera camera, float scene_radius) {
  if (!(camera.focus_distance > 0)) camera.focus_distance = scene_radius;
  return camera;
}

render::Camera orbit(render::Camera camera, glm::vec2 drag) {
  return turned(camera, drag * 3.0F, camera.focus_distance);
}

render::Camera look(render::Camera camera, glm::vec2 drag) { return turned(camera, drag * 1.5F, 0); }

render::Camera pan(render::Camera camera, glm::vec2 drag) {
  const float height =
      2 * camera.orthographic_half_height.value_or(camera.focus_distance * std::tan(camera.vertical_fov / 2));
  return moved(camera, (axis(camera, 1) * drag.y - axis(camera, 0) * drag.x) * height);
}

render::Camera dolly(render::Camera camera, float notches) {
  const float factor = std::pow(0.88F, notches);
  const float size = camera.orthographic_half_height.value_or(camera.focus_distance) * factor;
  if (!(size > 1e-6F && size < 1e12F)) return camera;
  if (camera.orthographic_half_height) {
    camera.orthographic_half_height = size;
    return camera;
  }
  camera = moved(camera, axis(camera, 2) * (size - camera.focus_distance));
  camera.focus_distance = size;
  camera.near_plane = std::min(camera.near_plane, size / 20);
  camera.far_plane.reset();
  return camera;
}

render::Camera fly(render::Camera camera, glm::vec3 distances) {
  return moved(camera, axis(camera, 0) * distances.x + kUp * distances.y + axis(camera, 2) * distances.z);
}

}  // namespace viewer
