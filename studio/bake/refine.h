// Paints simplified meshes anew, so that they look more like the originals. docs/baking.md describes how.
#pragma once

#include <functional>

#include "kit/device.h"
#include "render/scene/scene.h"

namespace studio {

struct RefineOptions {
  uint32_t views = 0;  // that each level learns from; 0 suits the device
  std::function<void(size_t done, size_t total)> on_progress;
};

// One level of one mesh. FLIP is measured where the level takes over, on views and under a light that it did not learn
// from.
struct RefinedLevel {
  std::vector<uint32_t> nodes;  // that show the mesh
  uint32_t level = 0;           // in Node::levels
  render::Level plain;          // as it was
  uint32_t views = 0;
  double plain_flip = 0, refined_flip = 0;
  bool kept = false;  // else it was no better, and the level stays plain
};

// How many pixels across a mesh of that radius is when the level has taken over, at the default limit of one pixel.
float pixels_at_takeover(float radius, const render::Level& level);

// Only appends to the scene's lists, and points levels at the new primitives. It leaves the levels of the nodes in
// `untouched`, those of proxies, impostors, and those that take over while the mesh is still large on screen.
std::vector<RefinedLevel> refine_levels(const kit::Device& device, render::Scene& scene,
                                        std::span<const uint32_t> untouched, const RefineOptions& options);

}  // namespace studio
