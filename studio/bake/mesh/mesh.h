// Triangles that are taken out of a scene to be worked on, and put back as new primitives.
#pragma once

#include "render/scene/scene.h"

namespace studio::lod {

struct MeshVertex {
  static constexpr uint32_t kRigid = UINT32_MAX;

  render::Vertex vertex;
  uint32_t material = 0;
  // The primitive whose joints and morph targets move it, and its place among that one's vertices.
  uint32_t primitive = kRigid, place = 0;
};

// A triangle's corners all have the same material.
struct Mesh {
  std::vector<MeshVertex> vertices;
  std::vector<uint32_t> indices;

  size_t triangle_count() const { return indices.size() / 3; }
  render::Bounds bounds() const;
};

glm::vec3 unit_or_zero(const glm::vec3& vector);

Mesh gather(const render::Scene& scene, std::span<const uint32_t> primitives);

// Adds a copy that neither joints nor morph targets move.
void merge(Mesh& whole, const Mesh& part, const glm::mat4& whole_from_part);

// Joins vertices that are equal, and drops those that are not used.
void weld(Mesh& mesh);

// Adds one primitive for each material, with vertices of its own, and lists them.
std::vector<uint32_t> add_primitives(render::Scene& scene, const Mesh& mesh);

// Numbers equal items alike, from 0 up, in `numbers`. Gives how many differ. Items are compared by their bytes.
size_t number_distinct(std::span<const std::byte> items, size_t item_bytes, std::vector<uint32_t>& numbers);

template <typename Item>
size_t number_distinct(const std::vector<Item>& items, std::vector<uint32_t>& numbers) {
  return number_distinct(std::as_bytes(std::span(items)), sizeof(Item), numbers);
}

}  // namespace studio::lod
