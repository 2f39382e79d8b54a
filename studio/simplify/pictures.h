// Reads a variant's images back, and measures their FLIP against the original's.
#pragma once

#include "kit/metrics/plane.h"
#include "render/images.h"

namespace studio::simplify {

struct Picture {
  VkExtent2D extent{};
  tp_content content = TP_CONTENT_DATA;
  uint32_t channels = 3;
  std::vector<float> rgba;
};

// For each pixel, row by row, whether it counts. An empty one means that all do.
using PixelMask = std::vector<bool>;

// The part of an image that is judged.
struct Excerpt {
  std::vector<VkOffset2D> tiles;  // of a mosaic; none if it is the whole image
  PixelMask counted;              // in the mosaic, or else in the image
};

// Unless it is to be `whole`, a large image gives tiles from all over the pixels that count. `phase` shifts them.
Excerpt choose_excerpt(VkExtent2D extent, const PixelMask& counted, bool whole, uint32_t phase);
Picture read_picture(const kit::Device& device, const render::FrameImage& image, const Excerpt& excerpt);

// Of the colours, or of the alpha if that is worse. Normals count as n / 2 + 1 / 2, and data as light that the
// reference's range is mapped to, if that is past 0 to 1. Colours far past 1 take HDR FLIP.
double mean_flip(const Picture& reference, const Picture& test, const PixelMask& counted);

}  // namespace studio::simplify
