// Bounds and transforms of a scene at rest.
#include "render/scene/scene.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>
#include <glm/gtc/quaternion.hpp>

#include "render/scene/pose.h"

namespace render {

void Bounds::add(const glm::vec3& point) {
  low = glm::min(low, point);
  high = glm::max(high, point);
}

float Bounds::radius() const { return glm::distance(low, high) / 2; }

std::array<glm::vec3, 8> Bounds::corners() const {
  std::array<glm::vec3, 8> points{};
  for (size_t i = 0; i < points.size(); ++i) points[i] = glm::mix(low, high, glm::bvec3(i & 1, i & 2, i & 4));
  return points;
}

glm::mat4 Trs::matrix() const {
  return glm::scale(glm::translate(glm::mat4(1), translation) * glm::mat4_cast(rotation), scale);
}

std::vector<glm::mat4> world_transforms(const Scene& scene) { return rest_pose(scene).world_from_node; }

Bounds world_bounds(const Scene& scene) { return world_bounds(scene, rest_pose(scene)); }

}  // namespace render
