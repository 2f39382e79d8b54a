// The layout of a neural texture's latents and weights, which docs/textures.md specifies.
#pragma once

#include "render/scene/scene.h"

namespace render {

inline constexpr const char* kNeuralExtension = "TP_neural_texture";
inline constexpr size_t kNeuralVersion = 1;
// As the extension spells each TextureSlot.
inline constexpr std::array<std::string_view, kSlotCount> kMapNames{"baseColor", "emissive", "metallicRoughness",
                                                                    "normal", "occlusion"};

inline constexpr uint32_t kNeuralHidden = 32;
inline constexpr uint32_t kNeuralSide = 8192;  // at most
inline constexpr uint32_t kMostLatents = 16;   // in a cell
// One run of the network gives a block: 2x2 texels of an even level, and then the one texel of the next level.
inline constexpr uint32_t kBlockTexels = 5;

struct NeuralChannel {
  TextureSlot slot;
  uint32_t component;  // 0 is red

  bool operator==(const NeuralChannel&) const = default;
};

// The components of a map that glTF reads.
std::vector<uint32_t> used_components(TextureSlot slot, bool alpha);
// Of each texel, in the network's order.
std::vector<NeuralChannel> neural_channels(const NeuralTexture& texture);

// The cells of levels `level` and `level` + 1. Block (x, y) reads the four from (x, y) to (x + 1, y + 1).
struct LatentGrid {
  uint32_t level = 0;
  uint32_t columns = 0, rows = 0;
  size_t first_cell = 0;
};

std::vector<LatentGrid> latent_grids(const NeuralTexture& texture);
// These two follow from the fields before `latents`.
size_t latent_count(const NeuralTexture& texture);
size_t weight_count(const NeuralTexture& texture);
// Of the latents, and of the weights as halves.
size_t stored_bytes(const NeuralTexture& texture);

// From -1 to 1. `index` is cell * latents_per_cell + latent.
inline float latent_value(const NeuralTexture& texture, size_t index) {
  return static_cast<float>(static_cast<uint32_t>(texture.latents[index / 2]) >> (index % 2 * 4) & 15) / 7.5F - 1;
}

// The weights of each hidden unit and then each output are a row: one for each input, for an output one for each
// hidden unit, and a bias. Input 4 * l + 2 * y + x is latent l of the block's cell (x, y). Output t * channels + c is
// channel c of its texel t.
struct WeightRow {
  size_t first = 0, count = 0;
};

WeightRow weight_row(const NeuralTexture& texture, size_t row);
size_t weight_row_count(const NeuralTexture& texture);

}  // namespace render
