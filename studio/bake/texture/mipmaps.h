// Resamples images in the space in which their texels mix.
#pragma once

#include "render/scene/scene.h"

namespace studio {

struct TexelContent {
  enum Kind : uint8_t { kData, kSrgb, kNormal };

  Kind kind = kData;
  bool alpha = false;  // alpha is coverage, and so weights the colour; otherwise it becomes 1
  float cutoff = 0;    // of a mask: every level has the first's share of texels whose alpha is this or more

  auto operator<=>(const TexelContent&) const = default;
};

// 8-bit RGBA levels, down to 1x1 if `mipmapped`. Each texel is the mean over its exact area in the level before.
// Normals have unit length in every level, the first included.
render::MipChain make_mip_chain(const kit::Image& image, const TexelContent& content, bool mipmapped = true);

// What the sampler's magnification shows at the centres of that many texels, as 8-bit RGBA.
kit::Image enlarge(const kit::Image& image, uint32_t width, uint32_t height, const TexelContent& content,
                   const render::Sampler& sampler);

}  // namespace studio
