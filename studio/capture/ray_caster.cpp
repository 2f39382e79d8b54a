// Walks the path tracer's kind of tree, over triangles in the world's space.
#include "studio/capture/ray_caster.h"

#include <glm/geometric.hpp>

#include <algorithm>
#include <cmath>

namespace studio {
namespace {

constexpr float kMiss = std::numeric_limits<float>::infinity();
constexpr uint64_t kMostTriangles = 1 << 24;  // instancing can make billions

// Möller and Trumbore, 1997.
float hit_triangle(const RayCaster::Triangle& corners, const glm::vec3& origin, const glm::vec3& direction) {
  const glm::dvec3 first = corners[1] - corners[0];
  const glm::dvec3 second = corners[2] - corners[0];
  const glm::dvec3 from = origin - corners[0];
  const glm::dvec3 across = glm::cross(glm::dvec3(direction), second);
  const glm::dvec3 along = glm::cross(from, first);
  const glm::dvec3 hit =
      glm::dvec3(glm::dot(from, across), glm::dot(glm::dvec3(direction), along), glm::dot(second, along)) /
      glm::dot(first, across);
  return hit.x >= 0 && hit.y >= 0 && hit.x + hit.y <= 1 && hit.z > 0 ? static_cast<float>(hit.z) : kMiss;
}

bool enters_box(const render::BvhNode& node, int child, const glm::vec3& origin, const glm::vec3& direction,
                float limit) {
  float entry = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int side = std::signbit(direction[axis]) ? 1 : 0;
    entry = std::max(entry, (node.planes[2 * axis + side][child] - origin[axis]) / direction[axis]);
    limit = std::min(limit, (node.planes[2 * axis + 1 - side][child] - origin[axis]) / direction[axis]);
  }
  return entry <= limit;
}

std::vector<RayCaster::Triangle> world_triangles(const render::Scene& scene, const render::Pose& pose) {
  const std::vector<render::Instance> instances = render::list_instances(scene);
  uint64_t total = 0;
  for (const render::Instance& instance : instances) total += scene.primitives[instance.primitive].index_count / 3;
  const uint64_t step = 3 * (total / kMostTriangles + 1);

  std::vector<RayCaster::Triangle> triangles;
  for (const render::Instance& instance : instances) {
    const render::Primitive& primitive = scene.primitives[instance.primitive];
    const glm::mat4 transform = render::world_from_model(instance, pose);
    std::vector<render::Vertex> deformed;
    if (instance.deforms()) deformed = render::deform(scene, instance, pose);
    const auto corner = [&](uint64_t at) {
      const uint32_t index = scene.indices[primitive.first_index + at];
      const render::Vertex& vertex =
          instance.deforms() ? deformed[index - primitive.first_vertex] : scene.vertices[index];
      return glm::vec3(transform * glm::vec4(vertex.position, 1));
    };
    for (uint64_t at = 0; at + 2 < primitive.index_count; at += step) {
      const RayCaster::Triangle triangle{corner(at), corner(at + 1), corner(at + 2)};
      if (std::isfinite(glm::length(triangle[0] + triangle[1] + triangle[2]))) triangles.push_back(triangle);
    }
  }
  return triangles;
}

}  // namespace

RayCaster::RayCaster(const render::Scene& scene, const render::Pose& pose) : triangles_(world_triangles(scene, pose)) {
  constexpr uint32_t kLeafSize = 4;
  constexpr uint32_t kLevels = 24;
  std::vector<render::Bounds> boxes(triangles_.size());
  for (size_t i = 0; i < boxes.size(); ++i) {
    for (const glm::vec3& corner : triangles_[i]) boxes[i].add(corner);
  }
  tree_ = render::build_bvh(boxes, kLeafSize, kLevels);
}

float RayCaster::distance(const glm::vec3& origin, const glm::vec3& direction) const {
  float nearest = kMiss;
  for (std::vector<uint32_t> links{0}; !links.empty();) {
    const uint32_t link = links.back();
    links.pop_back();
    if ((link & render::kLeaf) != 0) {
      const uint32_t count = (link & ~render::kLeaf) >> render::kLeafCountShift;
      for (const uint32_t index : std::span(tree_.order).subspan(link & render::kLeafFirstMask, count)) {
        nearest = std::min(nearest, hit_triangle(triangles_[index], origin, direction));
      }
      continue;
    }
    const render::BvhNode& node = tree_.nodes[link];
    for (int child = 0; child < 4; ++child) {
      if (enters_box(node, child, origin, direction, nearest)) links.push_back(node.links[child]);
    }
  }
  return nearest;
}

}  // namespace studio
