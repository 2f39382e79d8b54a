// Writes a scene's meshes, materials and images.
#include "studio/bake/gltf/writer.h"

#include <algorithm>
#include <cmath>

#include "render/scene/gltf_lighting.h"
#include "studio/bake/gltf/geometry.h"

namespace studio {
namespace {

using render::to_numbers;

// The constants are OpenGL's.
Json sampler_json(const render::Sampler& sampler) {
  const auto linear = [](render::Filter filter) { return filter == render::Filter::Linear ? 1 : 0; };
  const auto wrap = [](render::Wrap mode) {
    return mode == render::Wrap::Clamp ? 33071 : mode == render::Wrap::Mirror ? 33648 : 10497;
  };
  return {{"magFilter", 9728 + linear(sampler.magnify)},
          {"minFilter", (sampler.mipmap ? 9984 + 2 * linear(*sampler.mipmap) : 9728) + linear(sampler.minify)},
          {"wrapS", wrap(sampler.wrap_u)},
          {"wrapT", wrap(sampler.wrap_v)}};
}

// No reader makes one with shear.
Json uv_transform_json(const glm::mat3x2& transform) {
  const float angle = std::atan2(-transform[0].y, transform[0].x);
  const glm::vec2 scale(glm::length(transform[0]), glm::dot(transform[1], glm::vec2(std::sin(angle), std::cos(angle))));
  return {{"offset", to_numbers(transform[2])}, {"rotation", angle}, {"scale", to_numbers(scale)}};
}

// How many sets of coordinates the textures in a material's JSON need, those of its extensions too.
size_t uv_sets_needed(const Json& json) {
  constexpr size_t kMostSets = 16;
  if (!json.is_object()) return 0;
  const Json& set = render::member(json, "texCoord");
  size_t count = set.is_number_unsigned() ? std::min(set.get<size_t>(), kMostSets) + 1 : json.contains("index") ? 1 : 0;
  for (const auto& item : json.items()) {
    if (item.key() != "extras") count = std::max(count, uv_sets_needed(item.value()));
  }
  return count;
}

}  // namespace

GltfWriter::GltfWriter(const render::Scene& scene, GltfDocument& document, render::GltfOrigins origins)
    : scene_(scene), document_(document), origins_(std::move(origins)) {}

size_t GltfWriter::add_once(const char* list, Json item) {
  const Json& items = render::member(document_.root, list);
  const auto found = std::find(items.begin(), items.end(), item);
  return found != items.end() ? static_cast<size_t>(found - items.begin()) : document_.add(list, std::move(item));
}

size_t GltfWriter::image(uint32_t index) {
  if (const auto found = origins_.images.find(index); found != origins_.images.end()) return found->second;
  return origins_.images[index] =
             document_.add_image(kit::encode_image(scene_.images[index], kit::ImageFormat::Png), "image/png");
}

Json GltfWriter::texture_use(const render::Texture& texture) {
  const size_t sampler = add_once("samplers", sampler_json(texture.sampler));
  Json use{{"index", add_once("textures", {{"source", image(texture.image)}, {"sampler", sampler}})}};
  if (texture.uv_set != 0) use["texCoord"] = texture.uv_set;
  if (texture.uv_transform != glm::mat3x2(1)) {
    document_.extend(use, "KHR_texture_transform", uv_transform_json(texture.uv_transform));
  }
  return use;
}

size_t GltfWriter::material(uint32_t index) {
  if (const auto found = origins_.materials.find(index); found != origins_.materials.end()) return found->second;
  const render::Material& material = scene_.materials[index];
  Json json{{"doubleSided", material.double_sided}};
  if (!material.name.empty()) json["name"] = material.name;
  Json& pbr = json["pbrMetallicRoughness"];
  pbr = {{"baseColorFactor", to_numbers(glm::clamp(material.base_color, 0.0F, 1.0F))},
         {"metallicFactor", std::clamp(material.metallic, 0.0F, 1.0F)},
         {"roughnessFactor", std::clamp(material.roughness, 0.0F, 1.0F)}};

  constexpr std::array<const char*, render::kSlotCount> kKeys{
      "baseColorTexture", "emissiveTexture", "metallicRoughnessTexture", "normalTexture", "occlusionTexture"};
  for (size_t slot = 0; slot < kKeys.size(); ++slot) {
    if (!material.textures[slot]) continue;
    const bool in_pbr = slot == render::kBaseColorMap || slot == render::kMetallicRoughnessMap;
    Json& use = (in_pbr ? pbr : json)[kKeys[slot]] = texture_use(*material.textures[slot]);
    if (slot == render::kNormalMap) use["scale"] = material.normal_scale;
    if (slot == render::kOcclusionMap) use["strength"] = std::clamp(material.occlusion_strength, 0.0F, 1.0F);
  }

  const float strength = std::max({material.emissive.r, material.emissive.g, material.emissive.b, 1.0F});
  if (material.emissive != glm::vec3(0)) json["emissiveFactor"] = to_numbers(material.emissive / strength);
  if (material.blend) {
    json["alphaMode"] = "BLEND";
  } else if (material.alpha_cutoff > 0) {
    json.update({{"alphaMode", "MASK"}, {"alphaCutoff", material.alpha_cutoff}});
  }
  if (material.unlit) {
    document_.extend(json, "KHR_materials_unlit", Json::object());
  } else {
    if (strength > 1) document_.extend(json, "KHR_materials_emissive_strength", {{"emissiveStrength", strength}});
    if (material.specular != 1)
      document_.extend(json, "KHR_materials_specular", {{"specularFactor", material.specular}});
  }
  origins_.uv_sets[index] = {0, 1};
  return origins_.materials[index] = document_.add("materials", std::move(json));
}

Json GltfWriter::primitive(uint32_t index) {
  if (const auto found = primitives_.find(index); found != primitives_.end()) return found->second;
  const render::Primitive& primitive = scene_.primitives[index];
  const size_t written = material(primitive.material);
  const std::array<size_t, 2>& file_sets = origins_.uv_sets.at(primitive.material);
  size_t set_count = uv_sets_needed(document_.root["materials"][written]);
  // Coordinates that no texture uses may be for an engine's own materials and light maps.
  for (const uint32_t vertex : std::span(scene_.indices).subspan(primitive.first_index, primitive.index_count)) {
    if (scene_.vertices[vertex].uv0 != glm::vec2(0)) set_count = std::max<size_t>(set_count, 1);
    if (scene_.vertices[vertex].uv1 != glm::vec2(0)) set_count = std::max<size_t>(set_count, 2);
  }
  std::vector<uint32_t> uv_sets;
  for (size_t set = 0; set < set_count; ++set) uv_sets.push_back(set == file_sets[1] ? 1 : 0);
  Json json = write_geometry(scene_, primitive, uv_sets, document_);
  json["material"] = written;
  return primitives_[index] = json;
}

size_t GltfWriter::add_mesh(std::span<const uint32_t> primitives, const std::string& name) {
  Json mesh;
  if (!name.empty()) mesh["name"] = name;
  for (const uint32_t index : primitives) mesh["primitives"].push_back(primitive(index));
  return document_.add("meshes", std::move(mesh));
}

}  // namespace studio
