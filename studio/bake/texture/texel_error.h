// How far decoded texels are from the originals.
#pragma once

#include "render/scene/scene.h"

namespace studio {

// Of 8-bit codes.
struct SquaredError {
  uint64_t sum = 0, count = 0;

  void operator+=(const SquaredError& other) { *this = {sum + other.sum, count + other.count}; }
  // In dB, up to 100.
  double psnr() const;
};

struct ChainError {
  SquaredError first_level, all_levels;

  void operator+=(const ChainError& other) {
    first_level += other.first_level;
    all_levels += other.all_levels;
  }
};

// Over those components. `original` is 8-bit RGBA, and has the same levels as `coded`. BC5 is taken to hold normals.
ChainError measure_error(const render::MipChain& original, const render::MipChain& coded,
                         std::span<const uint32_t> components);

// The first level's PSNR as it shows when a material multiplies it by a gain above 1: the light of an sRGB map, which
// stops at white, or else the slopes of a normal map.
double amplified_psnr(const render::MipChain& original, const render::MipChain& coded,
                      std::span<const uint32_t> components, bool srgb, float gain);

}  // namespace studio
