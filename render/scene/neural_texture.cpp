// Counts and places the parts of a neural texture.
#include "render/scene/neural_texture.h"

#include "render/scene/mip_chain.h"

namespace render {

std::vector<uint32_t> used_components(TextureSlot slot, bool alpha) {
  if (slot == kOcclusionMap) return {0};
  if (slot == kMetallicRoughnessMap) return {1, 2};
  if (slot == kBaseColorMap && alpha) return {0, 1, 2, 3};
  return {0, 1, 2};
}

std::vector<NeuralChannel> neural_channels(const NeuralTexture& texture) {
  std::vector<NeuralChannel> channels;
  for (size_t index = 0; index < kSlotCount; ++index) {
    if (!texture.maps[index]) continue;
    const auto slot = static_cast<TextureSlot>(index);
    for (const uint32_t component : used_components(slot, texture.alpha)) channels.push_back({slot, component});
  }
  return channels;
}

std::vector<LatentGrid> latent_grids(const NeuralTexture& texture) {
  std::vector<LatentGrid> grids;
  size_t cells = 0;
  for (uint32_t level = 0; level < level_count(texture.width, texture.height); level += 2) {
    const auto cells_along = [&](uint32_t side) { return (level_side(side, level) + 1) / 2 + 1; };
    grids.push_back({level, cells_along(texture.width), cells_along(texture.height), cells});
    cells += size_t{grids.back().columns} * grids.back().rows;
  }
  return grids;
}

size_t latent_count(const NeuralTexture& texture) {
  const LatentGrid last = latent_grids(texture).back();
  return (last.first_cell + size_t{last.columns} * last.rows) * texture.latents_per_cell;
}

size_t weight_count(const NeuralTexture& texture) { return weight_row(texture, weight_row_count(texture)).first; }

size_t stored_bytes(const NeuralTexture& texture) {
  return (latent_count(texture) + 1) / 2 + sizeof(uint16_t) * weight_count(texture);
}

WeightRow weight_row(const NeuralTexture& texture, size_t row) {
  const size_t hidden_length = size_t{4} * texture.latents_per_cell + 1, output_length = hidden_length + kNeuralHidden;
  if (row < kNeuralHidden) return {row * hidden_length, hidden_length};
  return {kNeuralHidden * hidden_length + (row - kNeuralHidden) * output_length, output_length};
}

size_t weight_row_count(const NeuralTexture& texture) {
  return kNeuralHidden + kBlockTexels * neural_channels(texture).size();
}

}  // namespace render
