// A frame's images, by the names under which passes and files ask for them.
#pragma once

#include <array>
#include <map>
#include <string>

#include "kit/resources.h"

namespace render {

struct FrameImage {
  const kit::GpuImage* image = nullptr;
  tp_content content = TP_CONTENT_DATA;
  uint32_t channels = 3;  // how many of R, G, B and A mean something
};

using FrameImages = std::map<std::string, FrameImage>;

// Those that every frame has. Users' passes add their own.
inline constexpr std::array<std::string_view, 9> kImageNames{"albedo",   "ao",     "color",  "depth",   "emission",
                                                             "material", "motion", "normal", "radiance"};

inline float aspect_of(VkExtent2D extent) {
  return static_cast<float>(extent.width) / static_cast<float>(extent.height);
}

}  // namespace render
