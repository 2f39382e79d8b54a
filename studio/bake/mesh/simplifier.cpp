// Collapses each piece, and then restores its silhouette.
#include "studio/bake/mesh/simplifier.h"

#include <algorithm>
#include <numeric>

#include "studio/bake/mesh/collapse.h"

namespace studio::lod {
namespace {

// The silhouette, in squared errors, below which a thin piece's triangles are scattered.
constexpr float kLeastSilhouette = 0.6F;
// In errors. A thicker piece loses too little of its silhouette to matter.
constexpr float kThickestRestored = 2;

}  // namespace

Simplifier::Simplifier(const render::Scene& scene, Mesh mesh)
    : mesh_(std::move(mesh)),
      motions_(probe_motions(scene, mesh_)),
      pieces_(find_pieces(mesh_, motions_)),
      silhouettes_(scene) {
  for (const Piece& piece : pieces_) {
    std::vector<MeshVertex> corners;
    for (const uint32_t wedge : piece.indices) corners.push_back(mesh_.vertices[piece.wedges[wedge].vertices[0]]);
    areas_.push_back(silhouettes_.area(corners));
  }
}

std::vector<Point*> Simplifier::border_points() {
  std::vector<Point*> border;
  for (Piece& piece : pieces_) {
    for (Point& point : piece.points) {
      if (point.border) border.push_back(&point);
    }
  }
  return border;
}

Mesh Simplifier::simplify(float error) const {
  const float quota = kLeastSilhouette * error * error;
  Scatter scatter(silhouettes_, quota);
  Mesh result;
  for (size_t at = 0; at < pieces_.size(); ++at) {
    const Piece& piece = pieces_[at];
    CollapsedPiece collapsed(mesh_, motions_, piece, error);
    std::vector<MeshVertex> corners = collapsed.corners();
    const bool loose = collapsed.is_thin() && std::ranges::none_of(piece.points, &Point::pinned);
    if (loose && 3 * areas_[at] < quota * static_cast<float>(corners.size())) {
      scatter.add(corners, areas_[at], result.vertices);
      continue;
    }
    if (piece.thickness < kThickestRestored * error && corners.size() < piece.indices.size()) {
      if (const float area = silhouettes_.area(corners); area > 0) collapsed.scale_area(areas_[at] / area);
      corners = collapsed.corners();
    }
    result.vertices.insert(result.vertices.end(), corners.begin(), corners.end());
  }
  result.indices.resize(result.vertices.size());
  std::iota(result.indices.begin(), result.indices.end(), 0U);
  weld(result);
  return result;
}

}  // namespace studio::lod
