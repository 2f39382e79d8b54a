// Lays out an impostor's views, and packs them into a material.
#include "studio/bake/mesh/impostor.h"

#include <meshoptimizer.h>
#include <glm/ext/matrix_transform.hpp>

#include <algorithm>

#include "render/scene/camera.h"

namespace studio::lod {
namespace {

using glm::vec2;
using glm::vec3;
using glm::vec4;

// The view's right, up and back, as in impostor.glsl.
glm::mat3 view_axes(glm::uvec2 view) {
  const vec2 place = vec2(view) / (kImpostorViews - 1.0F) * 2.0F - 1.0F;
  const float height = 1 - std::abs(place.x) - std::abs(place.y);
  const vec2 across = place + glm::sign(place) * std::min(height, 0.0F);
  return render::look_at({across.x, height, across.y}, vec3(0)).world_from_camera;
}

Mesh make_card(const Sphere& sphere, uint32_t material) {
  Mesh card{.indices = {0, 1, 2, 0, 2, 3}};
  for (const vec2 uv : {vec2(0, 1), vec2(1, 1), vec2(1, 0), vec2(0, 0)}) {
    const vec3 position = sphere.center + vec3(2 * uv.x - 1, 1 - 2 * uv.y, 0) * sphere.radius;
    card.vertices.push_back({{position, {0, 0, 1}, {1, 0, 0, 1}, uv}, material});
  }
  return card;
}

}  // namespace

Sphere bounding_sphere(const Mesh& mesh) {
  constexpr float kRoom = 1.03F;  // so that filtering takes little from the next view
  const meshopt_Bounds bounds = meshopt_computeSphereBounds(&mesh.vertices[0].vertex.position.x, mesh.vertices.size(),
                                                            sizeof(MeshVertex), nullptr, 0);
  return {{bounds.center[0], bounds.center[1], bounds.center[2]}, bounds.radius * kRoom};
}

bool can_be_impostor(const render::Scene& scene, const Mesh& mesh) {
  return std::ranges::none_of(mesh.vertices, [&](const MeshVertex& each) {
    const render::Material& material = scene.materials[each.material];
    return material.blend || material.unlit != scene.materials[mesh.vertices[0].material].unlit;
  });
}

float impostor_error(const Sphere& sphere, uint32_t side) {
  constexpr float kTexels = 1.25F;
  return kTexels * 2 * sphere.radius / static_cast<float>(side);
}

SheetLayout lay_out_impostor(const Mesh& mesh, const Sphere& sphere, uint32_t side) {
  const float half = static_cast<float>(side) / 2;
  SheetLayout layout{.size = glm::uvec2(kImpostorViews * side), .depth = half};
  merge(layout.mesh, mesh, glm::translate(glm::scale(glm::mat4(1), vec3(half / sphere.radius)), -sphere.center));
  for (uint32_t y = 0; y < kImpostorViews; ++y) {
    for (uint32_t x = 0; x < kImpostorViews; ++x) {
      glm::mat4& copy = layout.copies.emplace_back(glm::transpose(view_axes({x, y})));
      copy[3] = vec4((2.0F * vec2(x, y) + 1.0F) * vec2(half, -half), 0, 1);
    }
  }
  return layout;
}

uint32_t add_impostor(render::Scene& scene, const SheetLayout& layout, const Sphere& sphere, Sheet sheet) {
  const size_t side = sheet.size.x / kImpostorViews;
  for (size_t at = 0; at < sheet.texels.size(); ++at) {
    const size_t view = at / sheet.size.x / side * kImpostorViews + at % sheet.size.x / side;
    sheet.texels[at].normal = sheet.texels[at].normal * glm::mat3(layout.copies[view]);
  }
  const bool unlit = scene.materials[layout.mesh.vertices[0].material].unlit;
  const float peak = unlit ? 0 : sheet.peak_emission();
  render::Material material{
      .emissive = vec3(peak), .unlit = unlit, .name = "impostor", .impostor_views = kImpostorViews};
  const auto add_map = [&](render::TextureSlot slot, const std::function<vec4(const SheetTexel&)>& value) {
    add_sheet_map(scene, material, slot, {.wrap_u = render::Wrap::Clamp, .wrap_v = render::Wrap::Clamp}, sheet, value);
  };
  add_map(render::kBaseColorMap, [](const SheetTexel& texel) { return vec4(texel.albedo, texel.coverage); });
  add_map(render::kNormalMap, [&](const SheetTexel& texel) {
    return (vec4(texel.normal, texel.z / layout.depth) * 127.0F + 128.0F) / 255.0F;
  });
  add_map(render::kMetallicRoughnessMap, [](const SheetTexel& texel) { return texel.finish; });
  if (peak > 0) add_map(render::kEmissiveMap, [&](const SheetTexel& texel) { return vec4(texel.emission / peak, 1); });
  scene.materials.push_back(std::move(material));
  return add_primitives(scene, make_card(sphere, static_cast<uint32_t>(scene.materials.size() - 1))).front();
}

}  // namespace studio::lod
