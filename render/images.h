// A frame's images, by the names under which passes and files ask for them.
#pragma once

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

// "albedo, color, depth", for messages.
inline std::string list_names(const FrameImages& images) {
  std::string names;
  for (const auto& entry : images) names += (names.empty() ? "" : ", ") + entry.first;
  return names;
}

}  // namespace render
