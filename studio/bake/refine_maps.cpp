// Converts fitted texels to and from images.
#include "studio/bake/refine_maps.h"

#include <glm/gtc/color_space.hpp>
#include <glm/gtc/type_ptr.hpp>

#include <algorithm>

#include "render/scene/reading.h"

namespace studio {
namespace {

glm::vec3 tangent_along(const glm::vec3& direction, const glm::vec3& normal) {
  const glm::vec3 tangent = lod::unit_or_zero(glm::cross(glm::cross(normal, direction), normal));
  if (tangent != glm::vec3(0)) return tangent;
  return glm::normalize(glm::cross(normal, std::abs(normal.x) < 0.5F ? glm::vec3(1, 0, 0) : glm::vec3(0, 1, 0)));
}

// Replaces the colour of each texel of an RGBA image by change(its colour, the fitted texel).
template <typename Change>
void repaint(kit::Image& image, const FittedTexture& fitted, Change change) {
  std::vector<float> samples = kit::to_floats(image);
  for (size_t at = 0; at < fitted.texels.size(); ++at) {
    const glm::vec3 color = change(glm::make_vec3(&samples[4 * at]), fitted.texels[at]);
    std::copy_n(glm::value_ptr(color), 3, &samples[4 * at]);
  }
  image = kit::convert(kit::from_floats(image.width, image.height, 4, samples), 4, kit::SampleType::U8);
}

}  // namespace

void add_chart_tangents(lod::Mesh& mesh) {
  for (size_t first = 0; first < mesh.indices.size(); first += 3) {
    const auto corner = [&](size_t i) -> render::Vertex& { return mesh.vertices[mesh.indices[first + i]].vertex; };
    const glm::mat2x3 edges(corner(1).position - corner(0).position, corner(2).position - corner(0).position);
    const glm::mat2x3 along_uv =
        edges * glm::inverse(glm::mat2(corner(1).uv0 - corner(0).uv0, corner(2).uv0 - corner(0).uv0));
    const glm::vec3 normals = corner(0).normal + corner(1).normal + corner(2).normal;
    const float side = glm::dot(glm::cross(along_uv[0], along_uv[1]), normals) > 0 ? -1 : 1;
    for (size_t i = 0; i < 3; ++i) {
      const glm::vec3 normal = lod::unit_or_zero(corner(i).normal);
      if (normal != glm::vec3(0)) corner(i).tangent = {tangent_along(along_uv[0], normal), side};
    }
  }
}

FittedTexture unfitted_texture(const render::Scene& scene, const render::Material& material) {
  const kit::Image& color = scene.images[material.textures[render::kBaseColorMap]->image];
  const std::vector<float> samples = kit::to_floats(color);
  FittedTexture start{{color.width, color.height}};
  for (size_t at = 0; at < samples.size(); at += 4) {
    start.texels.push_back({glm::sqrt(glm::convertSRGBToLinear(glm::make_vec3(&samples[at])))});
  }
  return start;
}

void store_fitted(const FittedTexture& fitted, std::span<render::Material> materials, render::Scene& scene) {
  const auto& maps = materials[0].textures;
  repaint(scene.images[maps[render::kBaseColorMap]->image], fitted, [](glm::vec3, const FittedTexel& texel) {
    return glm::convertLinearToSRGB(texel.root_color * texel.root_color);
  });
  repaint(scene.images[maps[render::kMetallicRoughnessMap]->image], fitted,
          [](glm::vec3 old, const FittedTexel& texel) { return old + glm::vec3(0, texel.finish); });
  kit::Image normals =
      kit::convert(kit::make_image(fitted.size.x, fitted.size.y, 3, kit::SampleType::U8), 4, kit::SampleType::U8);
  repaint(normals, fitted, [](glm::vec3, const FittedTexel& texel) {
    return glm::vec3(texel.normal, std::sqrt(1 - glm::dot(texel.normal, texel.normal))) / 2.0F + 0.5F;
  });
  const render::Texture normal_map{render::add_image(scene, std::move(normals)), maps[render::kBaseColorMap]->sampler};
  for (render::Material& material : materials) material.textures[render::kNormalMap] = normal_map;
}

}  // namespace studio
