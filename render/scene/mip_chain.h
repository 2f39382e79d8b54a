// The sizes of a mip chain's levels, and their texels.
#pragma once

#include <algorithm>
#include <bit>

#include "render/scene/scene.h"

namespace render {

// In the order of TexelCoding.
inline constexpr std::array<std::string_view, 6> kTexelCodingNames{"rgba8", "bc1", "bc3", "bc4", "bc5", "bc7"};

constexpr uint32_t level_side(uint32_t side, size_t level) { return std::max(side >> level, 1U); }
// Down to 1x1.
constexpr uint32_t level_count(uint32_t width, uint32_t height) {
  return static_cast<uint32_t>(std::bit_width(std::max(width, height)));
}

size_t coded_bytes(TexelCoding coding, uint32_t width, uint32_t height);
size_t stored_bytes(const MipChain& chain);

// As 8-bit RGBA. Like a GPU, it gives 0 for a colour that the coding lacks, and 1 for alpha.
kit::Image decode_level(const MipChain& chain, size_t level);

// Sets the blue of an 8-bit RGBA normal map from its red and green, which are all that BC5 holds.
void restore_normal_z(kit::Image& normals);

}  // namespace render
