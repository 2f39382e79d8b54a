// Casts a few rays at a scene on the CPU, so that the answers are the same whatever the GPU.
#pragma once

#include "render/path/bvh.h"
#include "render/scene/pose.h"

namespace studio {

// Every triangle is opaque, from both sides.
class RayCaster {
 public:
  using Triangle = std::array<glm::vec3, 3>;

  RayCaster(const render::Scene& scene, const render::Pose& pose);

  // To the nearest surface along a direction of length 1; infinity if there is none.
  float distance(const glm::vec3& origin, const glm::vec3& direction) const;
  // In the world's space. Of a very large scene, an even sample.
  const std::vector<Triangle>& triangles() const { return triangles_; }

 private:
  std::vector<Triangle> triangles_;
  render::Bvh tree_;
};

}  // namespace studio
