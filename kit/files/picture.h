// Converts between an image file's samples and the RGBA floats that a pass sees.
//
// A file of floats holds those values themselves. A file of integers holds colour sRGB-encoded, a normal as
// n / 2 + 1 / 2, and data and alpha as they are. Integers come back from the round trip unchanged.
#pragma once

#include <tensorpass/tensorpass.h>

#include <span>
#include <vector>

#include "kit/files/image.h"

namespace kit {

std::vector<float> to_pixels(const Image& image, tp_content content);

// Gives four channels; convert drops those that are not wanted.
Image to_image(std::span<const float> pixels, uint32_t width, uint32_t height, SampleType type, tp_content content);

}  // namespace kit
