// Makes the images of the texture tests.
#pragma once

#include <glm/vec4.hpp>

#include <functional>

#include "kit/files/image.h"

namespace studio {

inline kit::Image painted(uint32_t width, uint32_t height, const std::function<glm::ivec4(uint32_t, uint32_t)>& texel) {
  kit::Image image = kit::make_image(width, height, 4, kit::SampleType::U8);
  for (uint32_t index = 0; index < width * height; ++index) {
    const glm::ivec4 value = texel(index % width, index / width);
    for (int c = 0; c < 4; ++c) image.data[size_t{4} * index + c] = static_cast<std::byte>(value[c]);
  }
  return image;
}

}  // namespace studio
