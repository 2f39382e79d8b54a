// Gives a scene's meshes their levels of detail, proxies and impostors. docs/lod.md describes them.
#pragma once

#include <functional>
#include <set>

#include "kit/device.h"
#include "render/scene/scene.h"

namespace studio {

class GltfWriter;

struct MeshOptions {
  float error = 0.05F;  // the mean FLIP over an object's pixels that a level may have where it takes over
  bool proxies = true;
  bool impostors = true;
  std::function<void(size_t done, size_t total)> on_progress;
};

// Only appends to the scene's lists, and sets the `levels` and `proxy` of nodes. A node that has either stays as it is.
// Gives the nodes whose levels were measured against the budget.
std::set<uint32_t> bake_meshes(const kit::Device& device, render::Scene& scene, const MeshOptions& options);

// Stores the levels and proxies that the writer's document lacks.
void write_lods(GltfWriter& writer);

}  // namespace studio
