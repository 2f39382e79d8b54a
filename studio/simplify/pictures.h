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

// Unless it is to be `whole`, a large image gives a mosaic of tiles from all over it, which `phase` shifts.
Picture read_picture(const kit::Device& device, const render::FrameImage& image, bool whole, uint32_t phase);

// Of the colours, or of the alpha if that is worse. Normals count as n / 2 + 1 / 2, and data as light that the
// reference's range is mapped to, if that is past 0 to 1. Colours far past 1 take HDR FLIP.
double mean_flip(const Picture& reference, const Picture& test);

}  // namespace studio::simplify
