// Simplifies a mesh with meshoptimizer, so that it still covers as many pixels.
//
// Collapsing edges alone would wipe out whatever is thinner than the error, such as ropes, railings and nets. So each
// piece is given back the silhouette that it had, and one whose triangles stay too many and too small is scattered.
#pragma once

#include "studio/bake/mesh/pieces.h"
#include "studio/bake/mesh/silhouette.h"

namespace studio::lod {

class Simplifier {
 public:
  // The scene is that of the mesh's joints and morph targets.
  Simplifier(const render::Scene& scene, Mesh mesh);

  const Mesh& mesh() const { return mesh_; }
  // Those on open edges, to be pinned. They last as long as this, even if it is moved.
  std::vector<Point*> border_points();

  // `error` is a distance in the mesh's units. Several threads may call this at once.
  Mesh simplify(float error) const;

 private:
  Mesh mesh_;
  Motions motions_;
  std::vector<Piece> pieces_;
  Silhouettes silhouettes_;
  std::vector<float> areas_;  // of each piece's silhouette
};

}  // namespace studio::lod
