// How much of the view a few triangles cover, as a mean over all directions, and ways to keep that with fewer.
#pragma once

#include "studio/bake/mesh/mesh.h"

namespace studio::lod {

class Silhouettes {
 public:
  explicit Silhouettes(const render::Scene& scene);

  // Of the triangles together, which hide each other. It is sampled, and exact for a flat or a convex shape.
  float area(std::span<const MeshVertex> corners) const;
  // The sum of the areas of each triangle alone.
  float loose_area(std::span<const MeshVertex> corners) const;

 private:
  bool is_drawn(const MeshVertex& corner, bool from_front) const { return from_front || two_sided_[corner.material]; }

  std::vector<bool> two_sided_;  // each material
};

// Keeps a fair sample of triangles that are too small to tell apart, and widens those to make up for the rest. After
// Cook, Halstead, Planck and Ryu, "Stochastic Simplification of Aggregate Detail" (2007).
class Scatter {
 public:
  // Each triangle that is kept has a silhouette of about `quota`.
  Scatter(const Silhouettes& silhouettes, float quota) : silhouettes_(silhouettes), quota_(quota) {}

  // Appends triangles whose silhouettes add up to `area`, give or take what is carried on to the next call.
  void add(std::span<const MeshVertex> corners, float area, std::vector<MeshVertex>& kept);

 private:
  const Silhouettes& silhouettes_;
  float quota_;
  double passed_ = 0;  // quotas, in all the triangles so far
  uint32_t picks_ = 0;
};

}  // namespace studio::lod
