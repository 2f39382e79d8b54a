// Welds a level's points, has them fitted, and moves its vertices with them.
#include "studio/bake/refine_outline.h"

#include <glm/gtc/quaternion.hpp>

#include <set>

namespace studio {
namespace {

// `point_of` gets each vertex's point.
Outlined outline_of(const lod::Mesh& mesh, const glm::mat4& pixels_from_model, std::vector<uint32_t>& point_of) {
  std::vector<glm::vec3> positions;
  for (const lod::MeshVertex& each : mesh.vertices) positions.push_back(each.vertex.position + 0.0F);  // without -0
  Outlined outlined{std::vector<glm::vec3>(lod::number_distinct(positions, point_of))};
  for (size_t at = 0; at < positions.size(); ++at) {
    outlined.points[point_of[at]] = pixels_from_model * glm::vec4(positions[at], 1);
  }
  for (const uint32_t index : mesh.indices) outlined.indices.push_back(point_of[index]);
  return outlined;
}

std::set<std::array<float, 3>> pinned_places(lod::Simplifier& original) {
  std::set<std::array<float, 3>> places;
  for (const lod::Point* point : original.border_points()) {
    if (point->pinned) places.insert({point->position.x, point->position.y, point->position.z});
  }
  return places;
}

glm::vec3 facing_of(std::span<const lod::MeshVertex> corners) {
  const glm::vec3& first = corners[0].vertex.position;
  return lod::unit_or_zero(glm::cross(corners[1].vertex.position - first, corners[2].vertex.position - first));
}

// The normals turn with the triangle. A rope's may turn far, and would else reflect the sky at a grazing angle.
void move_triangle(std::span<lod::MeshVertex> corners, const glm::mat3& moves) {
  const glm::vec3 before = facing_of(corners);
  for (int i = 0; i < 3; ++i) corners[i].vertex.position += moves[i];
  const glm::vec3 after = facing_of(corners);
  if (before == glm::vec3(0) || after == glm::vec3(0)) return;
  for (lod::MeshVertex& corner : corners) corner.vertex.normal = glm::quat(before, after) * corner.vertex.normal;
}

}  // namespace

lod::Mesh refine_outline(OutlineProblem& problem, lod::Simplifier& original, const lod::Mesh& level,
                         const glm::mat4& pixels_from_model, OutlineDescent descent) {
  std::vector<uint32_t> point_of;
  const Outlined target = outline_of(original.mesh(), pixels_from_model, point_of);
  const Outlined stand_in = outline_of(level, pixels_from_model, point_of);
  const std::set<std::array<float, 3>> pins = pinned_places(original);
  descent.pinned.resize(stand_in.points.size());
  for (size_t at = 0; at < level.vertices.size(); ++at) {
    const glm::vec3& position = level.vertices[at].vertex.position;
    descent.pinned[point_of[at]] = pins.contains({position.x, position.y, position.z});
  }
  const std::vector<glm::vec3> moves = problem.descend(target, stand_in, descent);

  lod::Mesh moved;
  for (const uint32_t index : level.indices) {
    moved.indices.push_back(static_cast<uint32_t>(moved.vertices.size()));
    moved.vertices.push_back(level.vertices[index]);
  }
  const glm::mat3 model_from_pixels = glm::inverse(glm::mat3(pixels_from_model));
  for (size_t first = 0; first < moved.vertices.size(); first += 3) {
    const auto move = [&](size_t i) { return moves[stand_in.indices[first + i]]; };
    move_triangle(std::span(moved.vertices).subspan(first, 3),
                  model_from_pixels * glm::mat3(move(0), move(1), move(2)));
  }
  return moved;
}

}  // namespace studio
