// Moves a mesh's points, so that from every side it covers the pixels that another mesh covers.
//
// Coverage is counted with 64 rays a pixel, and its gradient is summed along the contour edges, after Li et al.,
// "Differentiable Monte Carlo Ray Tracing through Edge Sampling" (2018). So both hold for a rope that is a tenth of a
// pixel wide, which a soft silhouette would not see.
#pragma once

#include <glm/vec3.hpp>

#include "studio/diff/adam.h"

namespace studio {

// Positions are in pixels, and triangles that meet share their points.
struct Outlined {
  std::vector<glm::vec3> points;
  std::vector<uint32_t> indices;
};

struct OutlineDescent {
  uint32_t side = 0;  // of the square, orthographic views, which are centred on the origin
  // Towards the eye. Each is seen once, and a step takes a few.
  std::vector<glm::vec3> directions;
  std::vector<bool> pinned;  // for each point
};

class OutlineProblem {
 public:
  explicit OutlineProblem(const kit::Device& device);

  // Gives how far each of the stand-in's points should move.
  std::vector<glm::vec3> descend(const Outlined& original, const Outlined& stand_in, const OutlineDescent& descent);

 private:
  const kit::Device& device_;
  kit::ComputeShader draw_, compare_, loss_, edges_;
  Adam adam_;
  kit::Recorder recorder_;
};

}  // namespace studio
