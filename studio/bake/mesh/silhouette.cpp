// Measures silhouettes by counting the layers that lines pass through, and thins out triangles.
#include "studio/bake/mesh/silhouette.h"

#include <glm/geometric.hpp>

#include <algorithm>

#include "render/scene/procedural.h"

namespace studio::lod {
namespace {

using glm::vec3;

// Twice the area, along the normal.
vec3 across(std::span<const MeshVertex> triangle) {
  const vec3& origin = triangle[0].vertex.position;
  return glm::cross(triangle[1].vertex.position - origin, triangle[2].vertex.position - origin);
}

// 1 if the line meets the triangle's front as it goes along `direction`, -1 for its back, and 0 if it misses.
int side_met(std::span<const MeshVertex> triangle, const vec3& point, const vec3& direction) {
  const vec3 a = triangle[0].vertex.position - point, b = triangle[1].vertex.position - point,
             c = triangle[2].vertex.position - point;
  const float first = glm::dot(direction, glm::cross(a, b)), second = glm::dot(direction, glm::cross(b, c));
  if (first == 0 || (first < 0) != (second < 0)) return 0;
  return (first < 0) != (glm::dot(direction, glm::cross(c, a)) < 0) ? 0 : first < 0 ? 1 : -1;
}

// A sliver keeps its length, and grows only across, until it is about as wide as it is long.
void widen(std::span<MeshVertex> triangle, float factor) {
  const auto at = [&](size_t i) -> vec3& { return triangle[i % 3].vertex.position; };
  const vec3 edge = std::ranges::max({at(1) - at(0), at(2) - at(1), at(0) - at(2)}, {},
                                     [](const vec3& each) { return glm::length(each); });
  const float length = glm::length(edge), width = glm::length(across(triangle)) / length;
  const float along = std::max(std::sqrt(factor * width / length), std::min(factor, 1.0F));
  const vec3 center = (at(0) + at(1) + at(2)) / 3.0F, axis = edge / length;
  for (size_t i = 0; i < 3; ++i) {
    const vec3 offset = at(i) - center, lengthwise = axis * glm::dot(offset, axis);
    at(i) = center + lengthwise * along + (offset - lengthwise) * (factor / along);
  }
}

}  // namespace

Silhouettes::Silhouettes(const render::Scene& scene) {
  for (const render::Material& material : scene.materials) two_sided_.push_back(material.double_sided);
}

float Silhouettes::loose_area(std::span<const MeshVertex> corners) const {
  double sum = 0;
  for (size_t first = 0; first < corners.size(); first += 3) {
    sum += glm::length(across(corners.subspan(first, 3))) / (is_drawn(corners[first], false) ? 4 : 8);
  }
  return static_cast<float>(sum);
}

float Silhouettes::area(std::span<const MeshVertex> corners) const {
  constexpr uint32_t kLines = 48;
  const double loose = loose_area(corners);
  render::Random random(0);
  double passed = 0, shares = 0;
  uint32_t lines = 0;
  for (size_t first = 0; first < corners.size(); first += 3) {
    const std::span<const MeshVertex> own = corners.subspan(first, 3);
    for (passed += loose_area(own); (lines + 0.5) * loose < passed * kLines; ++lines) {
      const float u = std::sqrt(random.between(0, 1)), v = random.between(0, 1);
      const vec3 point =
          glm::mix(own[0].vertex.position, glm::mix(own[1].vertex.position, own[2].vertex.position, v), u);
      const vec3 direction = -unit_or_zero(unit_or_zero(across(own)) + random.direction());  // by the cosine
      uint32_t layers = 1;
      for (size_t other = 0; other < corners.size(); other += 3) {
        const int side = other == first ? 0 : side_met(corners.subspan(other, 3), point, direction);
        if (side != 0 && is_drawn(corners[other], side > 0)) ++layers;
      }
      shares += 1.0 / layers;
    }
  }
  return lines > 0 ? static_cast<float>(loose * shares / lines) : 0;
}

// One pick falls at random in each quota, and a triangle grows to as many quotas as picks fall on it.
void Scatter::add(std::span<const MeshVertex> corners, float area, std::vector<MeshVertex>& kept) {
  const float loose = silhouettes_.loose_area(corners);
  for (size_t first = 0; first < corners.size() && loose > 0; first += 3) {
    const std::span<const MeshVertex> triangle = corners.subspan(first, 3);
    const float own = silhouettes_.loose_area(triangle);
    const uint32_t before = picks_;
    passed_ += own / loose * area / quota_;
    while (picks_ + double{render::hash(picks_, 0)} < passed_) ++picks_;
    if (picks_ == before) continue;
    kept.insert(kept.end(), triangle.begin(), triangle.end());
    widen(std::span(kept).last(3), static_cast<float>(picks_ - before) * quota_ / own);
  }
}

}  // namespace studio::lod
