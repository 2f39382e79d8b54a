// Packs what neural.glsl reads.
#include "render/texture/neural_buffer.h"

#include "base/half.h"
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

// Every texel has all twelve channels, and those that it lacks have empty rows.
std::vector<WeightRow> shaded_rows(const NeuralTexture& texture) {
  std::vector<WeightRow> rows;
  for (size_t unit = 0; unit < kNeuralHidden; ++unit) rows.push_back(weight_row(texture, unit));
  const std::vector<NeuralChannel> channels = neural_channels(texture);
  for (size_t texel = 0; texel < kBlockTexels; ++texel) {
    for (const NeuralChannel& wanted : kShadedChannels) {
      const auto channel = static_cast<size_t>(std::ranges::find(channels, wanted) - channels.begin());
      rows.push_back(channel < channels.size() ? weight_row(texture, kNeuralHidden + texel * channels.size() + channel)
                                               : WeightRow{});
    }
  }
  return rows;
}

// Each four rows become a run of 4x4 tiles, padded with zeros.
std::vector<uint16_t> weight_tiles(const NeuralTexture& texture) {
  const std::vector<WeightRow> rows = shaded_rows(texture);
  std::vector<uint16_t> halves;
  for (size_t top = 0; top < rows.size(); top += 4) {
    for (size_t left = 0; left < weight_row(texture, top).count; left += 4) {
      for (size_t i = 0; i < 16; ++i) {
        const WeightRow& row = rows[top + i / 4];
        const size_t column = left + i % 4;
        halves.push_back(tensorpass::to_half(column < row.count ? texture.weights[row.first + column] : 0));
      }
    }
  }
  return halves;
}

}  // namespace

kit::Buffer upload_neural_texture(const kit::Device& device, const NeuralTexture& texture) {
  const std::vector<uint16_t> weights = weight_tiles(texture);
  NeuralHeader header{texture.width, texture.height, level_count(texture.width, texture.height),
                      texture.latents_per_cell};
  for (const LatentGrid& grid : latent_grids(texture)) {
    header.first_cells.at(grid.level / 2) = static_cast<uint32_t>(grid.first_cell);
  }
  header.latent_offset = static_cast<uint32_t>(sizeof header / 4 + weights.size() / 2);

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
