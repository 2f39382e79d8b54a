// Packs triangles onto shelves, and turns the painted sheet into materials.
#include "studio/bake/mesh/atlas.h"

#include <glm/geometric.hpp>

#include <algorithm>
#include <map>

namespace studio::lod {
namespace {

using glm::vec2;
using glm::vec4;

// Charts are whole blocks of a compressed texture, so that none takes colour from another.
constexpr uint32_t kBlockSide = 4;

// A rectangle whose upper left half is the triangle. The other half mirrors it, for the filter to reach into.
struct Chart {
  std::array<MeshVertex, 3> corners;  // from the one opposite the longest edge
  glm::uvec2 size, place;
};

uint32_t whole_blocks(double texels) { return static_cast<uint32_t>(std::ceil(texels / kBlockSide)) * kBlockSide; }

Chart make_chart(std::array<MeshVertex, 3> corners, float texel) {
  const auto length = [&](size_t a, size_t b) {
    return glm::distance(corners[a].vertex.position, corners[b].vertex.position) / texel;
  };
  for (int turn = 0; turn < 2 && length(1, 2) < std::max(length(0, 1), length(0, 2)); ++turn) {
    std::ranges::rotate(corners, corners.begin() + 1);
  }
  return {corners, {whole_blocks(length(0, 2) + 1), whole_blocks(length(0, 1) + 1)}};
}

glm::uvec2 place_on_shelves(std::vector<Chart>& charts) {
  std::ranges::stable_sort(charts, std::greater(), [](const Chart& chart) { return chart.size.y; });
  double area = 0;
  glm::uvec2 size(0), next(0);
  for (const Chart& chart : charts) {
    area += chart.size.x * chart.size.y;
    size.x = std::max({size.x, chart.size.x, whole_blocks(std::sqrt(area))});
  }
  for (Chart& chart : charts) {
    if (next.x + chart.size.x > size.x) next = {0, size.y};
    chart.place = next;
    next.x += chart.size.x;
    size.y = std::max(size.y, next.y + chart.size.y);
  }
  return size;
}

void add_chart(const Chart& chart, Atlas& atlas) {
  constexpr std::array kPlaces{vec2(0, 0), vec2(0, 1), vec2(1, 0), vec2(1, 1)};
  Mesh& flat = atlas.layout.mesh;
  for (const uint32_t corner : {0, 1, 2, 3, 2, 1})
    flat.indices.push_back(static_cast<uint32_t>(flat.vertices.size()) + corner);
  for (size_t i = 0; i < kPlaces.size(); ++i) {
    const vec2 place = vec2(chart.place) + kPlaces[i] * vec2(chart.size);
    flat.vertices.push_back({chart.corners[i % 3].vertex, chart.corners[i % 3].material});
    flat.vertices.back().vertex.position = {place.x, -place.y, 0};
  }
  for (size_t i = 0; i < chart.corners.size(); ++i) {
    const render::Vertex& old = chart.corners[i].vertex;
    const vec2 uv = (vec2(chart.place) + 0.5F + kPlaces[i] * (vec2(chart.size) - 1.0F)) / vec2(atlas.layout.size);
    atlas.repainted.indices.push_back(static_cast<uint32_t>(atlas.repainted.vertices.size()));
    atlas.repainted.vertices.push_back(chart.corners[i]);
    atlas.repainted.vertices.back().vertex = {.position = old.position, .normal = old.normal, .uv0 = uv};
  }
}

render::Material add_atlas_maps(render::Scene& scene, const Sheet& sheet, bool masked) {
  SheetTexel sum;
  for (const SheetTexel& texel : sheet.texels) {
    sum.coverage += texel.coverage;
    sum.albedo += texel.albedo;
    sum.finish += texel.finish;
  }
  const float peak = sheet.peak_emission();
  render::Material material{.specular = sum.coverage > 0 ? std::min(sum.finish.a / sum.coverage, 1.0F) : 1,
                            .emissive = glm::vec3(peak),
                            .alpha_cutoff = masked ? 0.5F : 0,
                            .name = "proxy"};
  // A hole takes the mean of all, so that its edge does not turn black. Mipmaps would mix the charts.
  const auto add_map = [&](render::TextureSlot slot, auto field, float scale) {
    const render::Sampler sampler{.mipmap = {}, .wrap_u = render::Wrap::Clamp, .wrap_v = render::Wrap::Clamp};
    add_sheet_map(scene, material, slot, sampler, sheet, [&](const SheetTexel& texel) {
      const SheetTexel& source = texel.coverage > 0 ? texel : sum;
      return vec4(glm::vec3(source.*field) * scale / std::max(source.coverage, 1e-6F),
                  masked && slot == render::kBaseColorMap ? texel.coverage : 1);
    });
  };
  add_map(render::kBaseColorMap, &SheetTexel::albedo, 1);
  add_map(render::kMetallicRoughnessMap, &SheetTexel::finish, 1);
  material.textures[render::kOcclusionMap] = material.textures[render::kMetallicRoughnessMap];
  if (peak > 0) add_map(render::kEmissiveMap, &SheetTexel::emission, 1 / peak);
  return material;
}

}  // namespace

Atlas lay_out_atlas(const render::Scene& scene, const Mesh& mesh, float texel) {
  Atlas atlas{.kept = {.vertices = mesh.vertices}};
  std::vector<Chart> charts;
  for (size_t first = 0; first < mesh.indices.size(); first += 3) {
    const auto corner = [&](size_t i) { return mesh.vertices[mesh.indices[first + i]]; };
    if (const render::Material& material = scene.materials[corner(0).material]; material.blend || material.unlit) {
      for (size_t i = 0; i < 3; ++i) atlas.kept.indices.push_back(mesh.indices[first + i]);
    } else {
      charts.push_back(make_chart({corner(0), corner(1), corner(2)}, texel));
    }
  }
  atlas.layout.size = place_on_shelves(charts);
  for (const Chart& chart : charts) add_chart(chart, atlas);
  return atlas;
}

std::vector<uint32_t> add_repainted(render::Scene& scene, const Atlas& atlas, const Sheet& sheet) {
  std::vector<uint32_t> primitives = add_primitives(scene, atlas.kept);
  if (atlas.repainted.indices.empty()) return primitives;
  Mesh mesh = atlas.repainted;
  const bool masked = std::ranges::any_of(
      mesh.vertices, [&](const MeshVertex& each) { return scene.materials[each.material].alpha_cutoff > 0; });
  render::Material material = add_atlas_maps(scene, sheet, masked);
  std::map<bool, uint32_t> by_sides;
  for (MeshVertex& each : mesh.vertices) {
    material.double_sided = scene.materials[each.material].double_sided;
    const auto [entry, is_new] =
        by_sides.try_emplace(material.double_sided, static_cast<uint32_t>(scene.materials.size()));
    if (is_new) scene.materials.push_back(material);
    each.material = entry->second;
  }
  std::ranges::copy(add_primitives(scene, mesh), std::back_inserter(primitives));
  return primitives;
}

}  // namespace studio::lod
