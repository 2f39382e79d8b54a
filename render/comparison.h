// Before-and-after pictures.
#pragma once

#include "kit/files/image.h"

namespace render {

// Catmull-Rom interpolation of the values as they are, with pixel centres aligned. Gives F32.
kit::Image resize_bicubic(const kit::Image& image, uint32_t width, uint32_t height);

// The two side by side under labels, `before` resized to `after` by resize_bicubic. Gives RGB in `after`'s sample type.
kit::Image compare_side_by_side(const kit::Image& before, const kit::Image& after);

}  // namespace render
