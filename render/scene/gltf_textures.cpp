// Reads and checks DDS images and neural textures.
#include "render/scene/gltf_textures.h"

#include <cstring>

#include "base/half.h"
#include "render/scene/dds.h"
#include "render/scene/mip_chain.h"
#include "render/scene/neural_texture.h"

namespace render {
namespace {

uint32_t count_up_to(const Json& json, const char* key, size_t most) {
  const size_t count = natural(json.at(key));
  if (count == 0 || count > most) kit::refuse("'{}' is {}, and must be 1 to {}", key, count, most);
  return static_cast<uint32_t>(count);
}

std::array<bool, kSlotCount> read_map_names(const Json& names) {
  if (!names.is_array() || names.empty()) kit::refuse("'maps' is not a list of maps");
  std::array<bool, kSlotCount> maps{};
  for (const Json& item : names) {
    const auto name = item.get<std::string>();
    const auto found = std::ranges::find(kMapNames, name);
    if (found == kMapNames.end()) kit::refuse("{:?} is not a map", name);
    maps[static_cast<size_t>(found - kMapNames.begin())] = true;
  }
  return maps;
}

}  // namespace

std::optional<uint32_t> StoredTextureReader::chain(const Json& texture) {
  const Json& use = extension(texture, "MSFT_texture_dds");
  if (!use.contains("source")) return std::nullopt;
  const size_t image = natural(use.at("source"));
  if (const auto found = chains_.find(image); found != chains_.end()) return found->second;
  std::optional<MipChain> read =
      file_.with("images", image, [&](const Json& json) { return decode_dds(file_.image_bytes(json)); });
  if (!read) {
    warn(scene_, "DDS images are ignored unless they are 2D, and BC1, BC3, BC4, BC5, BC7 or R8G8B8A8");
    return chains_[image];
  }
  count_texels(size_t{read->width} * read->height);
  const auto index = static_cast<uint32_t>(scene_.chains.size());
  scene_.chains.push_back(*std::move(read));
  origins_.chains[index] = image;
  return chains_[image] = index;
}

std::optional<uint32_t> StoredTextureReader::neural(const Json& material) {
  const Json& use = extension(material, kNeuralExtension);
  if (use.is_null()) return std::nullopt;
  const Json& all = extension(file_.root(), kNeuralExtension);
  if (const size_t version = natural(all, "version", 0); version != kNeuralVersion) {
    warn(scene_, fmt::format("{} is ignored: its version is {}, and only {} is read", kNeuralExtension, version,
                             kNeuralVersion));
    return std::nullopt;
  }
  const auto [entry, is_new] =
      neural_textures_.try_emplace(natural(use.at("index")), static_cast<uint32_t>(scene_.neural_textures.size()));
  if (is_new) {
    scene_.neural_textures.push_back(
        with_item(all, "neuralTextures", entry->first, [&](const Json& json) { return read_neural(json); }));
    origins_.neural_textures[entry->second] = entry->first;
  }
  return entry->second;
}

uint32_t StoredTextureReader::decoded_image(uint32_t chain, bool normals) {
  const bool lacks_z = normals && scene_.chains[chain].coding == TexelCoding::Bc5;
  const auto [entry, is_new] = decoded_.try_emplace({chain, lacks_z});
  if (!is_new) return entry->second;
  kit::Image image = decode_level(scene_.chains[chain], 0);
  if (lacks_z) restore_normal_z(image);
  return entry->second = add_image(scene_, std::move(image));
}

NeuralTexture StoredTextureReader::read_neural(const Json& json) {
  NeuralTexture texture{.width = count_up_to(json, "width", kNeuralSide),
                        .height = count_up_to(json, "height", kNeuralSide),
                        .maps = read_map_names(json.at("maps")),
                        .alpha = json.value("alpha", false),
                        .latents_per_cell = count_up_to(json, "latentsPerCell", kMostLatents)};
  count_texels(size_t{texture.width} * texture.height * static_cast<size_t>(std::ranges::count(texture.maps, true)));
  const auto view = [&](const char* key, size_t needed) {
    const std::span<const std::byte> bytes = file_.view_bytes(natural(json.at(key)));
    if (bytes.size() != needed) kit::refuse("its {} have {} bytes, and need {}", key, bytes.size(), needed);
    file_.spend(needed);
    return bytes;
  };
  const std::span<const std::byte> latents = view("latents", (latent_count(texture) + 1) / 2);
  texture.latents.assign(latents.begin(), latents.end());
  std::vector<uint16_t> halves(weight_count(texture));
  const std::span<const std::byte> weights = view("weights", halves.size() * sizeof(uint16_t));
  std::memcpy(halves.data(), weights.data(), weights.size());
  for (const uint16_t half : halves) texture.weights.push_back(checked_float(tensorpass::from_half(half)));
  return texture;
}

void StoredTextureReader::count_texels(size_t texels) {
  texels_ += texels;
  check_limit(texels_, limits::kSceneTexels, "texels");
}

}  // namespace render
