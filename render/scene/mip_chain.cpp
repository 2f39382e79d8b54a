// Decodes BC1, BC3, BC4, BC5 and BC7 on the CPU, as the Khronos Data Format Specification defines them.
#include "render/scene/mip_chain.h"

#include <cmath>
#include <cstring>
#include <utility>

namespace render {
namespace {

#define TABLE(type, name, count) constexpr type name[count]
#include "render/scene/bc7_tables.inc"
#undef TABLE

using Rgba = std::array<uint8_t, 4>;
using TexelBlock = std::array<Rgba, 16>;

// Reads fields of up to 8 bits, from the lowest bit up.
class BlockBits {
 public:
  explicit BlockBits(std::span<const std::byte> block) { std::memcpy(bytes_.data(), block.data(), block.size()); }

  uint32_t take(uint32_t count) {
    const uint32_t at = std::exchange(position_, position_ + count);
    return (bytes_[at / 8] | uint32_t{bytes_[at / 8 + 1]} << 8) >> at % 8 & ((1U << count) - 1);
  }

 private:
  std::array<uint8_t, 18> bytes_{};
  uint32_t position_ = 0;
};

uint8_t widen(uint32_t code, uint32_t bits) {
  return static_cast<uint8_t>(code << (8 - bits) | code >> (2 * bits - 8));
}

uint8_t between(uint32_t from, uint32_t to, uint32_t step, uint32_t steps) {
  return static_cast<uint8_t>((from * (steps - step) + to * step + steps / 2) / steps);
}

void decode_bc1(BlockBits& bits, bool always_four_colors, TexelBlock& texels) {
  std::array<Rgba, 4> palette{};
  for (size_t end = 0; end < 2; ++end) {
    const uint8_t blue = widen(bits.take(5), 5);
    const uint8_t green = widen(bits.take(6), 6);
    palette[end] = {widen(bits.take(5), 5), green, blue, 255};
  }
  const uint32_t steps = always_four_colors || palette[0] > palette[1] ? 3 : 2;
  for (uint32_t step = 1; step < steps; ++step) {
    for (size_t c = 0; c < 4; ++c) palette[1 + step][c] = between(palette[0][c], palette[1][c], step, steps);
  }
  for (Rgba& texel : texels) texel = palette[bits.take(2)];
}

void decode_bc4(BlockBits& bits, size_t channel, TexelBlock& texels) {
  std::array<uint8_t, 8> palette{0, 0, 0, 0, 0, 0, 0, 255};
  for (size_t end = 0; end < 2; ++end) palette[end] = static_cast<uint8_t>(bits.take(8));
  const uint32_t steps = palette[0] > palette[1] ? 7 : 5;
  for (uint32_t step = 1; step < steps; ++step) palette[1 + step] = between(palette[0], palette[1], step, steps);
  for (Rgba& texel : texels) texel[channel] = palette[bits.take(3)];
}

// Two for each subset.
std::array<Rgba, 6> read_bc7_ends(BlockBits& bits, const Bc7Mode& mode) {
  const uint32_t count = 2 * mode.subsets;
  const std::array widths{mode.color_bits, mode.color_bits, mode.color_bits, mode.alpha_bits};
  std::array<Rgba, 6> ends{};
  for (size_t c = 0; c < 4; ++c) {
    for (size_t end = 0; end < count; ++end) ends[end][c] = static_cast<uint8_t>(bits.take(widths[c]));
  }
  const uint32_t extra = std::min(mode.low_bits, 1U);
  uint32_t low = 0;
  for (size_t end = 0; end < count; ++end) {
    if (mode.low_bits == 2 || end % 2 == 0) low = bits.take(extra);
    for (size_t c = 0; c < 4; ++c) {
      ends[end][c] = widths[c] == 0 ? uint8_t{255} : widen(uint32_t{ends[end][c]} << extra | low, widths[c] + extra);
    }
  }
  return ends;
}

// In 64ths.
std::array<uint8_t, 16> read_bc7_weights(BlockBits& bits, uint32_t index_bits, uint32_t anchors) {
  std::array<uint8_t, 16> weights{};
  for (uint32_t i = 0; i < 16; ++i) {
    weights[i] = between(0, 64, bits.take(index_bits - (anchors >> i & 1)), (1U << index_bits) - 1);
  }
  return weights;
}

void decode_bc7(BlockBits& bits, TexelBlock& texels) {
  size_t number = 0;
  while (number < 8 && bits.take(1) == 0) ++number;
  if (number == 8) return texels.fill({});
  const Bc7Mode& mode = kBc7Modes[number];
  const uint32_t partition = bits.take(mode.partition_bits) + (mode.subsets == 3 ? 64 : 0);
  const uint32_t rotation = bits.take(mode.rotation_bits);
  const bool swapped = bits.take(mode.selector_bits) != 0;
  const std::array<Rgba, 6> ends = read_bc7_ends(bits, mode);
  const uint32_t shape = mode.subsets > 1 ? kBc7Shapes[partition] : 0;
  auto color = read_bc7_weights(bits, mode.index_bits, mode.subsets > 1 ? kBc7Anchors[partition] : 1);
  auto alpha = mode.second_index_bits != 0 ? read_bc7_weights(bits, mode.second_index_bits, 1) : color;
  if (swapped) std::swap(color, alpha);
  for (uint32_t i = 0; i < 16; ++i) {
    const size_t first = 2 * (shape >> i & 1) + 4 * (shape >> (16 + i) & 1);
    for (size_t c = 0; c < 4; ++c) {
      texels[i][c] = between(ends[first][c], ends[first + 1][c], c < 3 ? color[i] : alpha[i], 64);
    }
    if (rotation != 0) std::swap(texels[i][rotation - 1], texels[i][3]);
  }
}

TexelBlock decode_block(TexelCoding coding, std::span<const std::byte> block) {
  BlockBits bits(block);
  TexelBlock texels{};
  texels.fill({0, 0, 0, 255});
  if (coding == TexelCoding::Bc7) {
    decode_bc7(bits, texels);
  } else if (coding == TexelCoding::Bc1) {
    decode_bc1(bits, false, texels);
  } else if (coding == TexelCoding::Bc3) {
    BlockBits colors(block.last(8));
    decode_bc1(colors, true, texels);
    decode_bc4(bits, 3, texels);
  } else {
    decode_bc4(bits, 0, texels);
    if (coding == TexelCoding::Bc5) decode_bc4(bits, 1, texels);
  }
  return texels;
}

}  // namespace

size_t coded_bytes(TexelCoding coding, uint32_t width, uint32_t height) {
  if (coding == TexelCoding::Rgba8) return size_t{width} * height * 4;
  const size_t blocks = (size_t{width} + 3) / 4 * ((size_t{height} + 3) / 4);
  return blocks * (coding == TexelCoding::Bc1 || coding == TexelCoding::Bc4 ? 8 : 16);
}

size_t stored_bytes(const MipChain& chain) {
  size_t bytes = 0;
  for (const kit::Bytes& level : chain.levels) bytes += level.size();
  return bytes;
}

kit::Image decode_level(const MipChain& chain, size_t level) {
  const uint32_t width = level_side(chain.width, level), height = level_side(chain.height, level);
  if (chain.coding == TexelCoding::Rgba8) return {width, height, 4, kit::SampleType::U8, chain.levels[level]};
  kit::Image image = kit::make_image(width, height, 4, kit::SampleType::U8);
  const size_t block_bytes = coded_bytes(chain.coding, 4, 4);
  std::span<const std::byte> blocks = chain.levels[level];
  for (size_t y = 0; y < height; y += 4) {
    for (size_t x = 0; x < width; x += 4, blocks = blocks.subspan(block_bytes)) {
      const TexelBlock texels = decode_block(chain.coding, blocks.first(block_bytes));
      for (size_t row = 0; row < std::min<size_t>(height - y, 4); ++row) {
        std::memcpy(&image.data[((y + row) * width + x) * 4], &texels[4 * row], std::min<size_t>(width - x, 4) * 4);
      }
    }
  }
  return image;
}

void restore_normal_z(kit::Image& normals) {
  for (size_t at = 0; at < normals.data.size(); at += 4) {
    const float x = static_cast<float>(normals.data[at]) / 127.5F - 1;
    const float y = static_cast<float>(normals.data[at + 1]) / 127.5F - 1;
    normals.data[at + 2] = static_cast<std::byte>(128 + 127.5F * std::sqrt(std::max(1 - x * x - y * y, 0.0F)));
  }
}

}  // namespace render
