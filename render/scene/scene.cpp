// Places a scene's nodes in the world.
#include "render/scene/scene.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>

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

std::vector<glm::mat4> world_transforms(const Scene& scene) {
  std::vector<glm::mat4> transforms;
  for (const Node& node : scene.nodes) {
    transforms.push_back(node.parent ? transforms[*node.parent] * node.parent_from_node : node.parent_from_node);
  }
  return transforms;
}

Bounds world_bounds(const Scene& scene) {
  std::vector<Bounds> local;
  for (const Primitive& primitive : scene.primitives) {
    Bounds& bounds = local.emplace_back();
    for (const uint32_t index : std::span(scene.indices).subspan(primitive.first_index, primitive.index_count)) {
      bounds.add(scene.vertices[index].position);
    }
  }
  Bounds world;
  const std::vector<glm::mat4> transforms = world_transforms(scene);
  for (size_t node = 0; node < scene.nodes.size(); ++node) {
    for (const uint32_t primitive : scene.nodes[node].primitives) {
      if (local[primitive].empty()) continue;
      for (const glm::vec3& corner : local[primitive].corners()) world.add(transforms[node] * glm::vec4(corner, 1));
    }
  }
  return world;
}

}  // namespace render
