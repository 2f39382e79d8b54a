// Places, moves and projects cameras.
#include "render/scene/camera.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <cmath>

#include "render/scene/pose.h"

namespace render {
namespace {

glm::mat4 projection(const Camera& camera, float aspect) {
  const float near_plane = camera.near_plane;
  const float half_height = camera.orthographic_half_height.value_or(std::tan(camera.vertical_fov / 2));
  glm::mat4 matrix(0);
  matrix[0][0] = 1 / (half_height * aspect);
  matrix[1][1] = -1 / half_height;
  if (camera.orthographic_half_height) {
    matrix[2][2] = 1 / (camera.far_plane.value() - near_plane);
    matrix[3][2] = 1 + near_plane * matrix[2][2];
    matrix[3][3] = 1;
  } else {
    matrix[2][2] = camera.far_plane ? near_plane / (*camera.far_plane - near_plane) : 0;
    matrix[3][2] = near_plane * (1 + matrix[2][2]);
    matrix[2][3] = -1;
  }
  for (const int column : {2, 3}) matrix[column] += glm::vec4(camera.shift * matrix[column].w, 0, 0);
  return matrix;
}

Camera frame(const Bounds& bounds, float aspect) {
  constexpr float kMargin = 1.04F;
  const glm::vec3 backward = glm::normalize(glm::vec3(0.35F, 0.25F, 1));
  Camera camera = look_at(backward, glm::vec3(0));
  const glm::mat3 camera_from_world = glm::transpose(glm::mat3(camera.world_from_camera));
  const float slope = std::tan(camera.vertical_fov / 2) / kMargin;
  float distance = bounds.radius() * kMargin;
  for (const glm::vec3& corner : bounds.corners()) {
    const glm::vec3 point = camera_from_world * (corner - bounds.center());
    distance = std::max(distance, point.z + std::max(std::abs(point.x) / aspect, std::abs(point.y)) / slope);
  }
  camera.world_from_camera[3] = glm::vec4(bounds.center() + backward * distance, 1);
  camera.focus_distance = distance;
  camera.near_plane = distance / 100;
  return camera;
}

// At rest, and at a few times of the default animations.
Bounds swept_bounds(const Scene& scene) {
  constexpr int kTimes = 7;
  Bounds bounds = world_bounds(scene);
  const std::vector<uint32_t> animations = default_animations(scene);
  float duration = 0;
  for (const uint32_t index : animations) duration = std::max(duration, scene.animations[index].duration);
  for (int i = 0; i <= kTimes && !animations.empty(); ++i) {
    const Bounds posed = world_bounds(scene, pose_at(scene, animations, double{duration} * i / kTimes));
    if (!std::isfinite(posed.radius())) continue;
    bounds = {glm::min(bounds.low, posed.low), glm::max(bounds.high, posed.high)};
  }
  return bounds;
}

}  // namespace

Camera look_at(const glm::vec3& eye, const glm::vec3& target) {
  const glm::vec3 backward = glm::normalize(eye - target);
  const glm::vec3 up = std::abs(backward.y) < 0.9999F ? glm::vec3(0, 1, 0) : glm::vec3(0, 0, -1);
  const glm::vec3 right = glm::normalize(glm::cross(up, backward));
  return {.world_from_camera = glm::mat4(glm::mat4x3(right, glm::cross(backward, right), backward, eye)),
          .focus_distance = glm::distance(eye, target)};
}

Camera choose_camera(const Scene& scene, float aspect) {
  if (scene.camera) return *scene.camera;
  const Bounds bounds = swept_bounds(scene);
  return bounds.empty() || bounds.radius() == 0 ? Camera{} : frame(bounds, aspect);
}

Camera orbit(Camera camera, float radians) {
  const glm::mat4 turn = glm::rotate(glm::mat4(1), radians, glm::vec3(0, 1, 0));
  const glm::vec4 from_focus = camera.world_from_camera[2] * camera.focus_distance;
  const glm::vec4 eye = camera.world_from_camera[3] + (turn * from_focus - from_focus);
  camera.world_from_camera = turn * camera.world_from_camera;
  camera.world_from_camera[3] = eye;
  return camera;
}

glm::mat4 clip_from_relative(const Camera& camera, float aspect) {
  return projection(camera, aspect) * glm::mat4(glm::transpose(glm::mat3(camera.world_from_camera)));
}

}  // namespace render
