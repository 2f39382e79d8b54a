// Copies triangles out of a scene and into it.
#include "studio/bake/mesh/mesh.h"

#include <meshoptimizer.h>
#include <glm/matrix.hpp>

#include <algorithm>
#include <map>

#include "render/scene/reading.h"

namespace studio::lod {
namespace {

static_assert(sizeof(MeshVertex) == sizeof(render::Vertex) + 12, "vertices are compared by their bytes");

// Every primitive of a mesh must have the same targets, so `primitive` has room for the most that any source has.
void add_deformation(render::Scene& scene, std::span<const MeshVertex> vertices, render::Primitive& primitive) {
  const size_t count = vertices.size();
  const size_t each = primitive.influences_per_vertex;
  primitive.first_influence = static_cast<uint32_t>(scene.influences.size());
  primitive.first_delta = static_cast<uint32_t>(scene.morph_deltas.size());
  scene.influences.resize(scene.influences.size() + count * each);
  scene.morph_deltas.resize(scene.morph_deltas.size() + count * primitive.target_count);
  for (size_t at = 0; at < count; ++at) {
    if (vertices[at].primitive == MeshVertex::kRigid) continue;
    const render::Primitive& source = scene.primitives[vertices[at].primitive];
    const size_t place = vertices[at].place;
    for (size_t i = 0; i < source.influences_per_vertex; ++i) {
      scene.influences[primitive.first_influence + at * each + i] =
          scene.influences[source.first_influence + place * source.influences_per_vertex + i];
    }
    for (size_t target = 0; target < source.target_count; ++target) {
      scene.morph_deltas[primitive.first_delta + target * count + at] =
          scene.morph_deltas[source.first_delta + target * source.vertex_count + place];
    }
  }
}

// glTF gives a normal to all of a primitive's vertices or to none, and a tangent likewise.
void even_out_attributes(Mesh& mesh) {
  const auto is_flat = [](const MeshVertex& each) { return each.vertex.normal == glm::vec3(0); };
  if (std::ranges::any_of(mesh.vertices, [](const MeshVertex& each) { return each.vertex.tangent.w == 0; })) {
    for (MeshVertex& each : mesh.vertices) each.vertex.tangent = glm::vec4(0);
  }
  if (std::ranges::all_of(mesh.vertices, is_flat)) return;
  for (size_t corner = 0; corner < mesh.indices.size(); ++corner) {
    MeshVertex own = mesh.vertices[mesh.indices[corner]];
    if (!is_flat(own)) continue;
    const auto at = [&](size_t i) { return mesh.vertices[mesh.indices[corner / 3 * 3 + i]].vertex.position; };
    own.vertex.normal = unit_or_zero(glm::cross(at(1) - at(0), at(2) - at(0)));
    if (is_flat(own)) own.vertex.normal.y = 1;
    mesh.indices[corner] = static_cast<uint32_t>(mesh.vertices.size());
    mesh.vertices.push_back(own);
  }
}

// Orders triangles and vertices for the GPU's caches.
void optimize_order(Mesh& mesh) {
  meshopt_optimizeVertexCache(mesh.indices.data(), mesh.indices.data(), mesh.indices.size(), mesh.vertices.size());
  mesh.vertices.resize(meshopt_optimizeVertexFetch(mesh.vertices.data(), mesh.indices.data(), mesh.indices.size(),
                                                   mesh.vertices.data(), mesh.vertices.size(), sizeof(MeshVertex)));
}

}  // namespace

glm::vec3 unit_or_zero(const glm::vec3& vector) {
  const double length = glm::length(glm::dvec3(vector));
  return length > 0 ? glm::vec3(glm::dvec3(vector) / length) : vector;
}

render::Bounds Mesh::bounds() const {
  render::Bounds box;
  for (const MeshVertex& each : vertices) box.add(each.vertex.position);
  return box;
}

size_t number_distinct(std::span<const std::byte> items, size_t item_bytes, std::vector<uint32_t>& numbers) {
  const size_t count = items.size() / item_bytes;
  numbers.resize(count);
  return meshopt_generateVertexRemap(numbers.data(), nullptr, count, items.data(), count, item_bytes);
}

Mesh gather(const render::Scene& scene, std::span<const uint32_t> primitives) {
  Mesh mesh;
  for (const uint32_t index : primitives) {
    const render::Primitive& primitive = scene.primitives[index];
    const bool deforms = primitive.influences_per_vertex > 0 || primitive.target_count > 0;
    const auto corners = std::span(scene.indices).subspan(primitive.first_index, primitive.index_count);
    std::vector<uint32_t> used(corners.begin(), corners.end());
    std::ranges::sort(used);
    used.erase(std::ranges::unique(used).begin(), used.end());
    for (const uint32_t corner : corners) {
      mesh.indices.push_back(
          static_cast<uint32_t>(std::ssize(mesh.vertices) + (std::ranges::lower_bound(used, corner) - used.begin())));
    }
    for (const uint32_t vertex : used) {
      mesh.vertices.push_back({scene.vertices[vertex], primitive.material, deforms ? index : MeshVertex::kRigid,
                               deforms ? vertex - primitive.first_vertex : 0});
    }
  }
  return mesh;
}

void merge(Mesh& whole, const Mesh& part, const glm::mat4& whole_from_part) {
  const glm::dmat3 axes(whole_from_part);
  const double side = glm::determinant(axes) < 0 ? -1 : 1;
  const glm::dmat3 normal_axes =
      glm::dmat3(glm::cross(axes[1], axes[2]), glm::cross(axes[2], axes[0]), glm::cross(axes[0], axes[1])) * side;
  const auto first = static_cast<uint32_t>(whole.vertices.size());
  for (const MeshVertex& each : part.vertices) {
    render::Vertex moved = each.vertex;
    moved.position = whole_from_part * glm::vec4(moved.position, 1);
    moved.normal = unit_or_zero(normal_axes * glm::dvec3(moved.normal));
    moved.tangent = glm::vec4(unit_or_zero(axes * glm::dvec3(moved.tangent)), moved.tangent.w * side);
    whole.vertices.push_back({moved, each.material});
  }
  for (size_t corner = 0; corner < part.indices.size(); ++corner) {
    whole.indices.push_back(first + part.indices[side < 0 ? corner / 3 * 3 + 2 - corner % 3 : corner]);
  }
}

void weld(Mesh& mesh) {
  std::vector<uint32_t> remap(mesh.vertices.size());
  const size_t count = meshopt_generateVertexRemap(remap.data(), mesh.indices.data(), mesh.indices.size(),
                                                   mesh.vertices.data(), mesh.vertices.size(), sizeof(MeshVertex));
  std::vector<MeshVertex> kept(count);
  meshopt_remapVertexBuffer(kept.data(), mesh.vertices.data(), mesh.vertices.size(), sizeof(MeshVertex), remap.data());
  meshopt_remapIndexBuffer(mesh.indices.data(), mesh.indices.data(), mesh.indices.size(), remap.data());
  mesh.vertices = std::move(kept);
}

std::vector<uint32_t> add_primitives(render::Scene& scene, const Mesh& mesh) {
  render::Primitive primitive;
  std::map<uint32_t, Mesh> parts;  // by material
  for (const uint32_t index : mesh.indices) {
    const MeshVertex& corner = mesh.vertices[index];
    Mesh& part = parts[corner.material];
    part.indices.push_back(static_cast<uint32_t>(part.vertices.size()));
    part.vertices.push_back(corner);
    if (corner.primitive == MeshVertex::kRigid) continue;
    const render::Primitive& source = scene.primitives[corner.primitive];
    primitive.influences_per_vertex = std::max(primitive.influences_per_vertex, source.influences_per_vertex);
    primitive.target_count = std::max(primitive.target_count, source.target_count);
  }
  std::vector<uint32_t> added;
  for (auto& [material, part] : parts) {
    even_out_attributes(part);
    weld(part);
    optimize_order(part);
    render::check_limit(scene.vertices.size() + part.vertices.size(), render::limits::kSceneElements,
                        "vertices, with its levels of detail");
    primitive.material = material;
    primitive.first_index = static_cast<uint32_t>(scene.indices.size());
    primitive.index_count = static_cast<uint32_t>(part.indices.size());
    primitive.first_vertex = static_cast<uint32_t>(scene.vertices.size());
    primitive.vertex_count = static_cast<uint32_t>(part.vertices.size());
    for (const uint32_t index : part.indices) scene.indices.push_back(primitive.first_vertex + index);
    for (const MeshVertex& each : part.vertices) scene.vertices.push_back(each.vertex);
    add_deformation(scene, part.vertices, primitive);
    added.push_back(static_cast<uint32_t>(scene.primitives.size()));
    scene.primitives.push_back(primitive);
  }
  return added;
}

}  // namespace studio::lod
