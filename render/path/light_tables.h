// Tables from which shaders pick emissive triangles and patches of sky, in proportion to their light.
#pragma once

#include "render/gpu_scene.h"

namespace render {

// One entry of an alias table: a draw that lands here stays below `threshold`, and else goes to `alias`.
struct Choice {
  float threshold = 1;
  uint32_t alias = 0;
  float probability = 0;  // of this entry in all
};

// Every probability is 0 if every weight is.
std::vector<Choice> make_choices(std::span<const double> weights);

struct SkyTable {
  SkyTable() = default;
  SkyTable(const kit::Device& device, const Panorama& sky);

  kit::Buffer choices;  // for each texel of a small panorama
  glm::uvec2 size{0};
  bool shines = false;
};

// By the rest pose. Any other is still rendered right, but with more noise.
struct EmitterTable {
  explicit EmitterTable(const GpuScene& scene);

  kit::Buffer choices;  // for each instance, and then for each triangle of each emissive primitive
  kit::Buffer ranges;   // for each instance, the first and the count of its triangles' choices
  uint32_t instance_count = 0;
  bool shines = false;
};

}  // namespace render
