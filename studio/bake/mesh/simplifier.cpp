// Collapses the edges of each piece, and then mends its area and its corners.
#include "studio/bake/mesh/simplifier.h"

#include <meshoptimizer.h>
#include <glm/geometric.hpp>

#include <algorithm>

namespace studio::lod {
namespace {

using glm::vec3;

// Lengths are in units of the error.
constexpr float kThinnest = 0.7F;         // the thickness to which a piece is fattened
constexpr float kNarrowestIsland = 1.5F;  // whose seams are kept
constexpr float kSmallestArea = 3;        // of a piece
constexpr float kTypicalEdge = 10;        // meshoptimizer multiplies an attribute's error by the triangle's size
constexpr float kNormalWeight = 0.3F;
constexpr float kColorWeight = 1;

// Without the area that a knot or a coil hides inside itself.
float outer_area(const Piece& piece) {
  constexpr float kRoundShareOfBox = 0.55F;
  const vec3 size = piece.bounds.high - piece.bounds.low;
  return std::min(piece.area, kRoundShareOfBox * 2 * (size.x * size.y + size.y * size.z + size.z * size.x));
}

bool is_pinned(const Piece& piece) { return std::ranges::any_of(piece.points, &Point::pinned); }

// One piece at one error.
class PieceSimplifier {
 public:
  PieceSimplifier(const Mesh& mesh, const Motions& motions, const Piece& piece, float error)
      : mesh_(mesh),
        motions_(motions),
        piece_(piece),
        error_(error),
        thin_(piece.thickness < kThinnest * error),
        points_(piece.points) {}

  // A thin piece ends with that area.
  void add_to(Mesh& result, float area) && {
    collapse();
    if (area > piece_.area || (thin_ && indices_.size() < piece_.indices.size())) restore_area(area);
    for (size_t first = 0; first < indices_.size(); first += 3)
      add_triangle(std::span(indices_).subspan(first, 3), result);
  }

 private:
  const MeshVertex& vertex_of(uint32_t wedge) const { return mesh_.vertices[piece_.wedges[wedge].vertices[0]]; }
  const Island& island_of(uint32_t wedge) const { return piece_.islands[piece_.wedges[wedge].island]; }
  bool keeps_seams(uint32_t wedge) const { return island_of(wedge).width > kNarrowestIsland * error_; }

  std::vector<float> attributes() const {
    const float per_length = 1 / (kTypicalEdge * error_);
    std::vector<float> all;
    const auto add = [&](const auto& vector) {
      for (int i = 0; i < vector.length(); ++i) all.push_back(vector[i]);
    };
    for (uint32_t wedge = 0; wedge < piece_.wedges.size(); ++wedge) {
      const render::Vertex& vertex = vertex_of(wedge).vertex;
      const render::Vertex& origin = vertex_of(island_of(wedge).wedges[0]).vertex;
      const glm::vec2 uv_weights = island_of(wedge).length_per_uv * (keeps_seams(wedge) ? per_length : 0);
      vec3 normal(0);
      for (const uint32_t each : piece_.wedges[wedge].vertices) normal += mesh_.vertices[each].vertex.normal;
      add(unit_or_zero(normal) * (thin_ ? 0 : kNormalWeight));
      add((vertex.uv0 - origin.uv0) * uv_weights[0]);
      add((vertex.uv1 - origin.uv1) * uv_weights[1]);
      add(vertex.color * kColorWeight);
      for (const vec3& offset : motions_.of(piece_.wedges[wedge].vertices[0])) add(offset * (3 * per_length));
    }
    return all;
  }

  std::vector<uint32_t> corners() const {
    std::vector<uint32_t> points;
    for (const uint32_t wedge : indices_) points.push_back(piece_.wedges[wedge].point);
    return points;
  }

  // Tries again with less error while next to nothing is left.
  void collapse() {
    constexpr float kLeastShareOfArea = 0.2F;
    constexpr int kTries = 4;
    const size_t count = piece_.wedges.size();
    const float fattening = thin_ ? kThinnest * error_ - piece_.thickness : 0;
    std::vector<vec3> positions;
    std::vector<uint8_t> locks;
    for (uint32_t wedge = 0; wedge < count; ++wedge) {
      const Point& point = piece_.points[piece_.wedges[wedge].point];
      positions.push_back(point.position - piece_.bounds.center() + point.outward * fattening);
      locks.push_back((point.pinned ? meshopt_SimplifyVertex_Lock : 0) |
                      (keeps_seams(wedge) ? meshopt_SimplifyVertex_Protect : 0));
    }
    const std::vector<float> values = attributes();
    const size_t width = values.size() / count;
    std::vector<float> weights(width);  // one of 0 costs no time
    for (size_t at = width; at < values.size(); ++at) {
      if (values[at] != values[at % width]) weights[at % width] = 1;
    }
    std::vector<vec3> gradients;
    float limit = error_;
    for (int attempt = 0; attempt < kTries; ++attempt, limit *= 0.6F) {
      indices_.resize(piece_.indices.size());
      indices_.resize(meshopt_simplifyWithAttributes(
          indices_.data(), piece_.indices.data(), piece_.indices.size(), &positions[0].x, count, sizeof(vec3),
          values.data(), width * sizeof(float), weights.data(), width, locks.data(), 12, limit,
          meshopt_SimplifyErrorAbsolute | meshopt_SimplifyPermissive, nullptr));
      if (area_gradients(points_, corners(), gradients) > kLeastShareOfArea * outer_area(piece_)) return;
    }
  }

  // By Newton's method. No point moves further than the error.
  void restore_area(float wanted) {
    constexpr int kSteps = 4;
    const std::vector<uint32_t> used = corners();
    std::vector<vec3> gradients;
    float room = error_;
    for (int step = 0; step < kSteps; ++step) {
      const float area = area_gradients(points_, used, gradients);
      float gain = 0;
      for (size_t at = 0; at < points_.size(); ++at) gain += points_[at].pinned ? 0 : glm::length(gradients[at]);
      if (!(gain > 0) || area >= wanted) return;
      const float distance = std::min(2 * (std::sqrt(wanted * area) - area) / gain, room);
      room -= distance;
      for (size_t at = 0; at < points_.size(); ++at) {
        if (!points_[at].pinned) points_[at].position += unit_or_zero(gradients[at]) * distance;
      }
    }
  }

  uint32_t nearest_wedge(const Island& island, const vec3& position) const {
    constexpr size_t kMostTried = 256;
    const auto distance = [&](uint32_t wedge) { return glm::distance(vertex_of(wedge).vertex.position, position); };
    uint32_t nearest = island.wedges[0];
    for (size_t at = 0; at < island.wedges.size(); at += island.wedges.size() / kMostTried + 1) {
      if (distance(island.wedges[at]) < distance(nearest)) nearest = island.wedges[at];
    }
    return nearest;
  }

  // At a crease, each corner takes the normal of the side that the triangle is on. A triangle that has come to span
  // narrow islands is painted from the largest alone, since whatever lies between them in the texture is not theirs.
  void add_triangle(std::span<const uint32_t> wedges, Mesh& result) const {
    const auto position = [&](size_t i) { return points_[piece_.wedges[wedges[i]].point].position; };
    const vec3 face = unit_or_zero(glm::cross(position(1) - position(0), position(2) - position(0)));
    const Island& host = island_of(std::ranges::max(wedges, {}, [&](uint32_t wedge) { return island_of(wedge).area; }));
    for (size_t i = 0; i < 3; ++i) {
      MeshVertex corner = mesh_.vertices[std::ranges::max(piece_.wedges[wedges[i]].vertices, {}, [&](uint32_t each) {
        return glm::dot(mesh_.vertices[each].vertex.normal, face);
      })];
      if (&island_of(wedges[i]) != &host) {
        const MeshVertex& paint = vertex_of(nearest_wedge(host, corner.vertex.position));
        corner.material = paint.material;
        corner.vertex.uv0 = paint.vertex.uv0;
        corner.vertex.uv1 = paint.vertex.uv1;
        corner.vertex.color = paint.vertex.color;
      }
      corner.vertex.position = position(i);
      result.indices.push_back(static_cast<uint32_t>(result.vertices.size()));
      result.vertices.push_back(corner);
    }
  }

  const Mesh& mesh_;
  const Motions& motions_;
  const Piece& piece_;
  float error_;
  bool thin_;
  std::vector<Point> points_;
  std::vector<uint32_t> indices_;
};

}  // namespace

Simplifier::Simplifier(const render::Scene& scene, Mesh mesh)
    : mesh_(std::move(mesh)), motions_(probe_motions(scene, mesh_)), pieces_(find_pieces(mesh_, motions_)) {}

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
  const float smallest = kSmallestArea * error * error;
  Mesh result;
  float owed = 0;  // the area of the small pieces so far, less that of those that were kept
  for (const Piece& piece : pieces_) {
    float area = outer_area(piece);
    if (area < smallest && !is_pinned(piece)) {
      owed += area;
      if (owed < smallest / 2) continue;
      owed -= area = smallest;
    }
    PieceSimplifier(mesh_, motions_, piece, error).add_to(result, area);
  }
  weld(result);
  return result;
}

}  // namespace studio::lod
