// Simplifies a mesh with meshoptimizer, so that it still covers as many pixels.
//
// Collapsing edges alone would wipe out whatever is thinner than the error, such as ropes and railings. Here a thin
// piece is fattened while its edges collapse, and then given its true area. Pieces too small to see are thinned out,
// and those that stay grow to make up for them, after Cook et al., "Stochastic Simplification of Aggregate Detail".
#pragma once

#include "studio/bake/mesh/pieces.h"

namespace studio::lod {

class Simplifier {
 public:
  // The scene is that of the mesh's joints and morph targets.
  Simplifier(const render::Scene& scene, Mesh mesh);

  const Mesh& mesh() const { return mesh_; }
  // Those on open edges, to be pinned. They last as long as this, even if it is moved.
  std::vector<Point*> border_points();

  // `error` is a distance in the mesh's units. Any number of threads may call this at once.
  Mesh simplify(float error) const;

 private:
  Mesh mesh_;
  Motions motions_;
  std::vector<Piece> pieces_;
};

}  // namespace studio::lod
