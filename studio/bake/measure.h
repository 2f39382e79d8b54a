// Draws a scene before and after a bake, from near and far, and measures what changed.
#pragma once

#include "kit/files/image.h"
#include "render/renderer.h"

namespace studio {

struct DrawCost {
  uint64_t triangles = 0;
  double gpu_ms = 0;  // of a frame of one sample
};

struct MeasuredView {
  std::string name;
  float distance = 0;  // from the scene's centre
  float pixels = 0;    // across the scene's bounding sphere; 0 for its own camera
  DrawCost before, after;
  double flip = 0;
  std::optional<double> unrefined_flip;
};

struct MemoryCost {
  uint64_t texture_bytes = 0, mesh_bytes = 0;  // on the device
};

struct Measurement {
  VkExtent2D extent{};
  uint32_t directions = 0, samples = 0;  // behind each FLIP
  MemoryCost before, after;
  std::vector<MeasuredView> views;
  kit::Image picture;  // a row for each view, in 8-bit sRGB
};

struct MeasuredScenes {
  render::Scene before, after;
  std::optional<render::Scene> unrefined;
};

// The views are the scene's own camera, if it has one; the whole scene in the frame; and the first distances at which
// it is down to a half, a quarter, a tenth and a hundredth of its triangles. An empty extent suits the device.
Measurement measure_bake(const kit::Device& device, MeasuredScenes scenes, VkExtent2D extent,
                         const std::function<void(size_t done, size_t total)>& on_progress);

}  // namespace studio
