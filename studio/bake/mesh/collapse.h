// Collapses the edges of one piece with meshoptimizer.
#pragma once

#include "studio/bake/mesh/pieces.h"

namespace studio::lod {

class CollapsedPiece {
 public:
  // The first three must outlive this. `error` is a distance in the mesh's units.
  CollapsedPiece(const Mesh& mesh, const Motions& motions, const Piece& piece, float error);

  // Whether it is so much thinner than the error that collapsing alone would wipe it out, as it would a rope. Such a
  // piece is fattened while its edges collapse.
  bool is_thin() const { return thin_; }
  // Three for each triangle.
  std::vector<MeshVertex> corners() const;
  // Makes it thicker or thinner, to multiply its area. No point moves out by more than the error.
  void scale_area(float factor);

 private:
  const MeshVertex& vertex_of(uint32_t wedge) const { return mesh_.vertices[piece_.wedges[wedge].vertices[0]]; }
  const Island& island_of(uint32_t wedge) const { return piece_.islands[piece_.wedges[wedge].island]; }
  bool keeps_seams(uint32_t wedge) const;
  glm::vec2 uv_weights(uint32_t wedge) const;
  std::vector<float> attributes() const;
  void collapse(float limit);
  float area(std::vector<glm::vec3>& gradients) const;
  void apply_change(uint32_t wedge, render::Vertex& vertex) const;
  void paint_from(const Island& island, MeshVertex& corner) const;

  const Mesh& mesh_;
  const Motions& motions_;
  const Piece& piece_;
  float error_;
  bool thin_;
  std::vector<Point> points_;
  std::vector<uint32_t> indices_;  // of wedges
  std::vector<float> changes_;     // to each wedge's attributes, where vertices have been moved to fit
};

}  // namespace studio::lod
