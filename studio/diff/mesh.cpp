// Flattens a posed scene, and splits its long edges.
#include "studio/diff/mesh.h"

#include <glm/gtc/matrix_inverse.hpp>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "kit/files/srgb.h"

#include "render/scene/levels.h"

namespace studio {
namespace {

constexpr float kEdgePixels = 5;
// Splitting stops here, so that a scene of many long triangles stays quick.
constexpr size_t kTrianglesPerPixel = 4;

Texture load_texture(const render::Scene& scene, const render::Material& material, render::TextureSlot slot) {
  const std::optional<render::Texture>& source = material.textures[slot];
  if (!source) return {};
  const kit::Image image = kit::convert(scene.images[source->image], 4, kit::SampleType::U8);
  std::array<float, 256> decoded{};
  for (size_t code = 0; code < decoded.size(); ++code) {
    const float stored = static_cast<float>(code) / 255;
    decoded[code] = slot == render::kBaseColorMap ? kit::srgb_to_linear(stored) : stored;
  }
  Texture texture{{image.width, image.height}, {}, source->sampler.wrap_u, source->sampler.wrap_v};
  const auto* codes = reinterpret_cast<const uint8_t*>(image.data.data());
  texture.texels.reserve(image.data.size() / 4);
  for (size_t at = 0; at < image.data.size(); at += 4) {
    texture.texels.emplace_back(decoded[codes[at]], decoded[codes[at + 1]], decoded[codes[at + 2]],
                                codes[at + 3] / 255.0);
  }
  return texture;
}

glm::vec2 texture_coordinates(const render::Vertex& vertex, const std::optional<render::Texture>& texture) {
  return texture ? texture->uv_transform * glm::vec3(texture->uv_set == 0 ? vertex.uv0 : vertex.uv1, 1) : glm::vec2(0);
}

// Twice the area, along the normal.
glm::vec3 area_vector(const Mesh& mesh, const glm::uvec4& triangle) {
  const glm::vec3 corner = mesh.vertices[triangle.x].position;
  return glm::cross(mesh.vertices[triangle.y].position - corner, mesh.vertices[triangle.z].position - corner);
}

glm::vec2 center_uv(const Mesh& mesh, const glm::uvec4& triangle) {
  return (mesh.vertices[triangle.x].uv + mesh.vertices[triangle.y].uv + mesh.vertices[triangle.z].uv) / 3.0F;
}

// A triangle with no normals gets vertices of its own, and is flat. One with no area is left out.
void add_triangle(Mesh& mesh, glm::uvec4 triangle) {
  const glm::dvec3 area = area_vector(mesh, triangle);
  if (!std::isnormal(glm::length(area))) return;
  const glm::vec3 plane = glm::normalize(area);
  glm::vec3 normals(0);
  for (int corner = 0; corner < 3; ++corner) {
    MeshVertex vertex = mesh.vertices[triangle[corner]];
    if (vertex.normal == glm::vec3(0)) {
      vertex.normal = plane;
      triangle[corner] = static_cast<uint32_t>(mesh.vertices.size());
      mesh.vertices.push_back(vertex);
    }
    normals += vertex.normal;
  }
  if (glm::dot(normals, plane) < 0) std::swap(triangle.y, triangle.z);
  mesh.triangles.push_back(triangle);
}

// Until the edges are split, a vertex's roughness and metalness hold its coordinates in the texture that gives them.
void add_instance(Mesh& mesh, const render::Scene& scene, const render::Instance& instance, const render::Pose& pose) {
  const render::Primitive& primitive = scene.primitives[instance.primitive];
  const render::Material& material = scene.materials[primitive.material];
  const glm::mat4 world_from_model = render::world_from_model(instance, pose);
  const glm::mat3 for_normals = glm::inverseTranspose(glm::mat3(world_from_model));
  const std::vector<render::Vertex> deformed =
      instance.deforms() ? render::deform(scene, instance, pose) : std::vector<render::Vertex>();
  const std::span<const uint32_t> indices(scene.indices.data() + primitive.first_index, primitive.index_count);
  if (indices.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(indices);
  const auto shift = static_cast<uint32_t>(mesh.vertices.size()) - lowest;
  for (uint32_t index = lowest; index <= highest; ++index) {
    const render::Vertex& vertex =
        instance.deforms() ? deformed[index - primitive.first_vertex] : scene.vertices[index];
    const glm::vec3 normal = for_normals * vertex.normal;
    const glm::vec2 finish_uv = texture_coordinates(vertex, material.textures[render::kMetallicRoughnessMap]);
    mesh.vertices.push_back({world_from_model * glm::vec4(vertex.position, 1),
                             std::isnormal(glm::length(normal)) ? glm::normalize(normal) : glm::vec3(0),
                             texture_coordinates(vertex, material.textures[render::kBaseColorMap]), vertex.color,
                             finish_uv.x, finish_uv.y});
  }
  for (size_t at = 0; at + 2 < indices.size(); at += 3) {
    add_triangle(mesh, {glm::uvec3(indices[at], indices[at + 1], indices[at + 2]) + shift, primitive.material});
  }
}

void drop_unused_vertices(Mesh& mesh) {
  std::vector<uint32_t> renumbered(mesh.vertices.size(), UINT32_MAX);
  std::vector<MeshVertex> used;
  for (glm::uvec4& triangle : mesh.triangles) {
    for (int corner = 0; corner < 3; ++corner) {
      uint32_t& number = renumbered[triangle[corner]];
      if (number == UINT32_MAX) {
        number = static_cast<uint32_t>(used.size());
        used.push_back(mesh.vertices[triangle[corner]]);
      }
      triangle[corner] = number;
    }
  }
  mesh.vertices = std::move(used);
}

uint64_t edge_key(uint32_t a, uint32_t b) { return uint64_t{std::min(a, b)} << 32 | std::max(a, b); }

// Normals are left short, so that the halves shade exactly as the whole did.
MeshVertex midpoint(const MeshVertex& a, const MeshVertex& b) {
  return {(a.position + b.position) / 2.0F, (a.normal + b.normal) / 2.0F,    (a.uv + b.uv) / 2.0F,
          (a.color + b.color) / 2.0F,       (a.roughness + b.roughness) / 2, (a.metalness + b.metalness) / 2};
}

// Whether an edge is split depends on that edge alone, so no crack opens between triangles.
void split_long_edges(Mesh& mesh, float longest) {
  std::unordered_map<uint64_t, uint32_t> midpoints;
  for (size_t index = 0; index < mesh.triangles.size();) {
    glm::uvec4 triangle = mesh.triangles[index];
    std::array<float, 3> lengths{};
    for (int side = 0; side < 3; ++side) {
      lengths[side] =
          glm::distance(mesh.vertices[triangle[side]].position, mesh.vertices[triangle[(side + 1) % 3]].position);
    }
    const auto from = static_cast<int>(std::ranges::max_element(lengths) - lengths.begin()), to = (from + 1) % 3;
    if (lengths[from] <= longest) {
      ++index;
      continue;
    }
    const auto [middle, is_new] =
        midpoints.emplace(edge_key(triangle[from], triangle[to]), static_cast<uint32_t>(mesh.vertices.size()));
    if (is_new) mesh.vertices.push_back(midpoint(mesh.vertices[triangle[from]], mesh.vertices[triangle[to]]));
    mesh.triangles[index][to] = middle->second;
    triangle[from] = middle->second;
    mesh.triangles.push_back(triangle);
  }
}

void tessellate(Mesh& mesh, uint32_t detail) {
  const size_t enough = mesh.triangles.size() + kTrianglesPerPixel * detail * detail;
  const float longest = 2 * kEdgePixels / static_cast<float>(detail);
  for (int halvings = 5; halvings >= 0 && mesh.triangles.size() < enough; --halvings) {
    split_long_edges(mesh, std::ldexp(longest, halvings));
  }
}

void apply_textures(Mesh& mesh, const render::Scene& scene, uint32_t detail) {
  std::vector<Texture> finishes;
  for (const render::Material& material : render::full_detail_materials(scene)) {
    Texture finish = load_texture(scene, material, render::kMetallicRoughnessMap);
    while (std::min(finish.size.x, finish.size.y) > detail) finish = finish.halved();
    finishes.push_back(std::move(finish));
  }
  std::vector<bool> done(mesh.vertices.size());
  for (const glm::uvec4& triangle : mesh.triangles) {
    for (const uint32_t index : {triangle.x, triangle.y, triangle.z}) {
      if (done[index]) continue;
      done[index] = true;
      MeshVertex& vertex = mesh.vertices[index];
      const glm::vec4 texel = finishes[triangle.w].at({vertex.roughness, vertex.metalness});
      vertex.roughness = texel.g;
      vertex.metalness = texel.b;
    }
  }
  std::erase_if(mesh.triangles, [&](const glm::uvec4& triangle) {
    const render::Material& material = scene.materials[triangle.w];
    const float alpha = material.base_color.a * mesh.materials[triangle.w].color.at(center_uv(mesh, triangle)).a;
    return alpha < (material.blend ? 0.5F : material.alpha_cutoff);
  });
}

// For each vertex, the first that has its position.
std::vector<uint32_t> weld(const Mesh& mesh) {
  const auto place = [&](uint32_t index) {
    const glm::vec3& position = mesh.vertices[index].position;
    return std::array{position.x, position.y, position.z};
  };
  std::vector<uint32_t> order(mesh.vertices.size()), first(mesh.vertices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, place);
  for (size_t at = 0; at < order.size(); ++at) {
    first[order[at]] = at > 0 && place(order[at]) == place(order[at - 1]) ? first[order[at - 1]] : order[at];
  }
  return first;
}

float wrap_coordinate(float coordinate, render::Wrap wrap) {
  if (wrap == render::Wrap::Repeat) return glm::fract(coordinate);
  return wrap == render::Wrap::Mirror ? 1 - std::abs(2 * glm::fract(coordinate / 2) - 1) : coordinate;
}

}  // namespace

Texture Texture::halved() const {
  Texture half{glm::max(size / 2U, 1U), {}, wrap_u, wrap_v};
  half.texels.reserve(size_t{half.size.x} * half.size.y);
  for (size_t y = 0; y < half.size.y; ++y) {
    const glm::vec4* upper = &texels[2 * y * size.x];
    const glm::vec4* lower = size.y > 1 ? upper + size.x : upper;
    const size_t step = size.x > 1 ? 1 : 0;
    for (size_t x = 0; x < 2 * half.size.x; x += 2) {
      half.texels.push_back((upper[x] + upper[x + step] + lower[x] + lower[x + step]) / 4.0F);
    }
  }
  return half;
}

glm::vec4 Texture::at(glm::vec2 uv) const {
  if (texels.empty() || !std::isfinite(uv.x + uv.y)) return glm::vec4(1);
  const glm::vec2 wrapped(wrap_coordinate(uv.x, wrap_u), wrap_coordinate(uv.y, wrap_v));
  const glm::uvec2 texel = glm::clamp(wrapped * glm::vec2(size), glm::vec2(0), glm::vec2(size - 1U));
  return texels[size_t{texel.y} * size.x + texel.x];
}

Mesh make_mesh(const render::Scene& scene, const render::Pose& pose, uint32_t detail) {
  Mesh mesh;
  for (const render::Material& material : render::full_detail_materials(scene)) {
    Texture color = load_texture(scene, material, render::kBaseColorMap);
    while (std::min(color.size.x, color.size.y) > 4 * detail) color = color.halved();
    mesh.materials.push_back({material.name,
                              {material.base_color, material.roughness, material.metallic},
                              material.specular,
                              std::move(color)});
  }
  for (const render::Instance& instance : render::list_instances(scene)) add_instance(mesh, scene, instance, pose);
  fit_into_unit_sphere(mesh);
  tessellate(mesh, detail);
  apply_textures(mesh, scene, detail);
  if (mesh.triangles.empty()) kit::refuse("the scene has no triangle that can be seen");
  return mesh;
}

void apply_materials(std::span<const NamedMaterial> materials, Mesh& mesh) {
  if (!std::ranges::equal(materials, mesh.materials, {}, &NamedMaterial::name, &MeshMaterial::name)) return;
  for (size_t index = 0; index < materials.size(); ++index) mesh.materials[index].factors = materials[index].factors;
}

void fit_into_unit_sphere(Mesh& mesh) {
  drop_unused_vertices(mesh);
  render::Bounds bounds;
  for (const MeshVertex& vertex : mesh.vertices) bounds.add(vertex.position);
  mesh.center = bounds.center();
  mesh.radius = 0;
  for (const MeshVertex& vertex : mesh.vertices) {
    mesh.radius = std::max(mesh.radius, glm::distance(vertex.position, mesh.center));
  }
  for (MeshVertex& vertex : mesh.vertices) vertex.position = (vertex.position - mesh.center) / mesh.radius;
}

std::vector<glm::uvec4> list_edges(const Mesh& mesh) { return list_edges(mesh.triangles, weld(mesh)); }

std::vector<glm::uvec4> list_edges(std::span<const glm::uvec4> triangles, std::span<const uint32_t> welded) {
  std::vector<std::pair<uint64_t, uint32_t>> sides;  // an edge, and the vertex across from it
  for (const glm::uvec4& triangle : triangles) {
    for (int side = 0; side < 3; ++side) {
      sides.emplace_back(edge_key(welded[triangle[side]], welded[triangle[(side + 1) % 3]]), triangle[(side + 2) % 3]);
    }
  }
  std::ranges::sort(sides);
  std::vector<glm::uvec4> edges;
  for (size_t at = 0; at < sides.size(); ++at) {
    const auto [key, across] = sides[at];
    if (at + 1 < sides.size() && sides[at + 1].first == key) ++at;
    edges.emplace_back(key >> 32, key & UINT32_MAX, across, sides[at].second);
  }
  return edges;
}

std::vector<MaterialCover> measure_materials(const Mesh& mesh) {
  std::vector<MaterialCover> covers(mesh.materials.size());
  for (const glm::uvec4& triangle : mesh.triangles) {
    const float area = glm::length(area_vector(mesh, triangle)) / 2;
    const glm::vec3 texel = mesh.materials[triangle.w].color.at(center_uv(mesh, triangle));
    covers[triangle.w].area += area;
    covers[triangle.w].color += area * texel * mesh.vertices[triangle.x].color;
  }
  for (MaterialCover& cover : covers) cover.color /= std::max(cover.area, 1e-20F);
  return covers;
}

}  // namespace studio
