// Packs what neural.glsl reads.
#include "render/texture/neural_buffer.h"

#include "render/scene/mip_chain.h"
#include "render/scene/neural_texture.h"

namespace render {
namespace {

// As in neural.glsl. The weights follow it, and then the latents.
struct NeuralHeader {
  uint32_t width, height, levels, latents_per_cell;
  std::array<uint32_t, 8> first_cells;
  uint32_t latent_offset;  // in words from the header's start
  std::array<uint32_t, 3> padding;
};
static_assert(sizeof(NeuralHeader) == 64 && kNeuralSide < 1 << 16);

// NeuralMaps in neural.glsl.
constexpr std::array<NeuralChannel, 12> kShadedChannels{{{kBaseColorMap, 0},
                                                         {kBaseColorMap, 1},
                                                         {kBaseColorMap, 2},
                                                         {kOcclusionMap, 0},
                                                         {kNormalMap, 0},
                                                         {kNormalMap, 1},
                                                         {kNormalMap, 2},
                                                         {kMetallicRoughnessMap, 1},
                                                         {kEmissiveMap, 0},
                                                         {kEmissiveMap, 1},
                                                         {kEmissiveMap, 2},
                                                         {kMetallicRoughnessMap, 2}}};

// Each row is padded to whole vectors. Every texel gets all twelve channels, and those that it lacks are zeros.
std::vector<float> shader_weights(const NeuralTexture& texture) {
  std::vector<float> weights;
  const auto add_row = [&](size_t index, bool present) {
    const WeightRow row = weight_row(texture, index);
    weights.resize(weights.size() + row.count + 3);
    if (present) std::copy_n(&texture.weights[row.first], row.count, &weights[weights.size() - row.count - 3]);
  };
  for (size_t unit = 0; unit < kNeuralHidden; ++unit) add_row(unit, true);
  const std::vector<NeuralChannel> channels = neural_channels(texture);
  for (size_t texel = 0; texel < kBlockTexels; ++texel) {
    for (const NeuralChannel& wanted : kShadedChannels) {
      const auto channel = static_cast<size_t>(std::ranges::find(channels, wanted) - channels.begin());
      add_row(kNeuralHidden + texel * channels.size() + channel, channel < channels.size());
    }
  }
  return weights;
}

}  // namespace

kit::Buffer upload_neural_texture(const kit::Device& device, const NeuralTexture& texture) {
  const std::vector<float> weights = shader_weights(texture);
  NeuralHeader header{texture.width, texture.height, level_count(texture.width, texture.height),
                      texture.latents_per_cell};
  for (const LatentGrid& grid : latent_grids(texture)) {
    header.first_cells.at(grid.level / 2) = static_cast<uint32_t>(grid.first_cell);
  }
  header.latent_offset = static_cast<uint32_t>(sizeof header / 4 + weights.size());

  kit::Bytes bytes(size_t{header.latent_offset} * 4 + (texture.latents.size() + 3) / 4 * 4);
  auto end = std::ranges::copy(std::as_bytes(std::span(&header, 1)), bytes.begin()).out;
  end = std::ranges::copy(std::as_bytes(std::span(weights)), end).out;
  std::ranges::copy(texture.latents, end);
  return kit::make_buffer(device, bytes);
}

uint32_t neural_sampling(const Sampler& sampler) {
  const auto bits = [](auto value, int shift) { return static_cast<uint32_t>(value) << shift; };
  return 1U | bits(sampler.magnify, 1) | bits(sampler.minify, 2) | bits(sampler.mipmap.has_value(), 3) |
         bits(sampler.mipmap == Filter::Linear, 4) | bits(sampler.wrap_u, 5) | bits(sampler.wrap_v, 7);
}

}  // namespace render
