// Writes mip chains as MSFT_texture_dds and neural textures as TP_neural_texture. The plain images stay as they are.
#include "base/half.h"
#include "render/scene/dds.h"
#include "render/scene/neural_texture.h"
#include "studio/bake/gltf/writer.h"
#include "studio/bake/texture/bake_textures.h"

namespace studio {
namespace {

using render::kNeuralExtension;

// In the order of render::TextureSlot.
constexpr std::array<std::string_view, render::kSlotCount> kTextureUses{
    "pbrMetallicRoughness/baseColorTexture", "emissiveTexture", "pbrMetallicRoughness/metallicRoughnessTexture",
    "normalTexture", "occlusionTexture"};

// For each place that holds a texture's index, as a JSON pointer into "materials", the DDS image that it should have.
std::map<std::string, size_t> add_dds_images(GltfWriter& writer) {
  const render::Scene& scene = writer.scene();
  std::map<uint32_t, size_t> images = writer.origins().chains;
  std::map<std::string, size_t> wanted;
  for (uint32_t material = 0; material < scene.materials.size(); ++material) {
    for (size_t slot = 0; slot < render::kSlotCount; ++slot) {
      const std::optional<render::Texture>& map = scene.materials[material].textures[slot];
      if (!map || !map->chain) continue;
      const auto [image, is_new] = images.try_emplace(*map->chain);
      if (is_new) {
        image->second = writer.document().add_image(render::encode_dds(scene.chains[*map->chain]), "image/vnd-ms.dds");
      }
      wanted[fmt::format("/{}/{}/index", writer.material(material), kTextureUses[slot])] = image->second;
    }
  }
  return wanted;
}

// A texture is copied if its users, those in extensions included, do not all want the same image.
void attach_dds_images(GltfDocument& document, const std::map<std::string, size_t>& wanted) {
  std::map<size_t, std::map<std::optional<size_t>, std::vector<std::string>>> users;  // by texture, then by image
  const Json leaves = document.root.at("materials").flatten();
  for (const auto& leaf : leaves.items()) {
    if (!leaf.key().ends_with("Texture/index") || !leaf.value().is_number()) continue;
    const auto image = wanted.find(leaf.key());
    users[leaf.value().get<size_t>()][image != wanted.end() ? std::optional(image->second) : std::nullopt].push_back(
        leaf.key());
  }
  for (const auto& [original, by_image] : users) {
    for (const auto& [image, places] : by_image) {
      if (!image) continue;
      const bool first = image == by_image.begin()->first;
      const size_t texture = first ? original : document.add("textures", document.root["textures"][original]);
      document.extend(document.root["textures"][texture], "MSFT_texture_dds", {{"source", *image}});
      for (const std::string& place : places) document.root["materials"][Json::json_pointer(place)] = texture;
    }
  }
}

size_t add_neural_item(GltfDocument& document, const render::NeuralTexture& texture) {
  std::vector<uint16_t> halves;
  for (const float weight : texture.weights) halves.push_back(tensorpass::to_half(weight));
  Json item{{"width", texture.width},
            {"height", texture.height},
            {"alpha", texture.alpha},
            {"latentsPerCell", texture.latents_per_cell},
            {"latents", document.add_view(texture.latents)},
            {"weights", document.add_view(std::as_bytes(std::span(halves)))}};
  for (size_t slot = 0; slot < render::kSlotCount; ++slot) {
    if (texture.maps[slot]) item["maps"].push_back(std::string(render::kMapNames[slot]));
  }
  if (render::extension(document.root, kNeuralExtension).is_null()) {
    document.extend(document.root, kNeuralExtension, {{"version", render::kNeuralVersion}});
  }
  Json& all = document.root["extensions"][kNeuralExtension];
  if (render::natural(all, "version", 0) != render::kNeuralVersion) {
    kit::refuse("the scene has neural textures of another version, which new ones cannot join");
  }
  all["neuralTextures"].push_back(std::move(item));
  return all["neuralTextures"].size() - 1;
}

void add_neural_textures(GltfWriter& writer) {
  const render::Scene& scene = writer.scene();
  GltfDocument& document = writer.document();
  std::map<uint32_t, size_t> items = writer.origins().neural_textures;
  for (uint32_t material = 0; material < scene.materials.size(); ++material) {
    const std::optional<uint32_t> neural = scene.materials[material].neural;
    if (!neural) continue;
    const auto [item, is_new] = items.try_emplace(*neural);
    if (is_new) item->second = add_neural_item(document, scene.neural_textures[*neural]);
    const size_t written = writer.material(material);
    document.extend(document.root["materials"][written], kNeuralExtension, {{"index", item->second}});
  }
}

}  // namespace

void write_textures(GltfWriter& writer) {
  const std::map<std::string, size_t> wanted = add_dds_images(writer);
  add_neural_textures(writer);
  if (!wanted.empty()) attach_dds_images(writer.document(), wanted);
}

}  // namespace studio
