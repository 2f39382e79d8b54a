// Tells meshoptimizer what to keep, and turns its result back into vertices.
#include "studio/bake/mesh/collapse.h"

#include <meshoptimizer.h>
#include <glm/geometric.hpp>
#include <glm/gtc/type_ptr.hpp>

#include <algorithm>

namespace studio::lod {
namespace {

using glm::vec3;

// Lengths in units of the error.
constexpr float kThinnest = 0.3F;      // the thickness to which a piece is fattened
constexpr float kNarrowestIsland = 3;  // whose seams are kept
constexpr float kTypicalEdge = 5;      // meshoptimizer multiplies an attribute's error by the size of its triangles

constexpr float kNormalWeight = 0.35F, kMotionWeight = 0.5F;
constexpr size_t kFewestIndices = 12;  // a tetrahedron's
// Where a wedge's attributes start. Its motions come last.
enum Attribute : uint8_t { kNormalAt = 0, kUv0At = 3, kUv1At = 5, kColorAt = 7 };

// An attribute that is the same everywhere costs no time with a weight of 0.
std::vector<float> weights_of_varying(std::span<const float> values, size_t width) {
  std::vector<float> weights(width);
  for (size_t at = width; at < values.size(); ++at) {
    if (values[at] != values[at % width]) weights[at % width] = 1;
  }
  return weights;
}

}  // namespace

// Tries again with less error while too little is left.
CollapsedPiece::CollapsedPiece(const Mesh& mesh, const Motions& motions, const Piece& piece, float error)
    : mesh_(mesh), motions_(motions), piece_(piece), error_(error), thin_(piece.thickness < kThinnest * error) {
  constexpr float kLeastShareOfArea = 0.35F, kRetreat = 0.6F;
  constexpr int kTries = 6;
  std::vector<vec3> gradients;
  float limit = error;
  for (int attempt = 0; attempt < kTries; ++attempt, limit *= kRetreat) {
    collapse(limit);
    if (area(gradients) >= kLeastShareOfArea * piece.area) break;
    if (attempt > 1 && !indices_.empty()) break;  // most of a coil's area is hidden
  }
}

bool CollapsedPiece::keeps_seams(uint32_t wedge) const { return island_of(wedge).width > kNarrowestIsland * error_; }

glm::vec2 CollapsedPiece::uv_weights(uint32_t wedge) const {
  return keeps_seams(wedge) ? island_of(wedge).length_per_uv / (kTypicalEdge * error_) : glm::vec2(0);
}

// Each is weighted so that its error is a length too.
std::vector<float> CollapsedPiece::attributes() const {
  std::vector<float> all;
  const auto add = [&](const auto& vector) {
    for (int i = 0; i < vector.length(); ++i) all.push_back(vector[i]);
  };
  for (uint32_t wedge = 0; wedge < piece_.wedges.size(); ++wedge) {
    const render::Vertex& vertex = vertex_of(wedge).vertex;
    const render::Vertex& origin = vertex_of(island_of(wedge).wedges[0]).vertex;
    vec3 normal(0);
    for (const uint32_t each : piece_.wedges[wedge].vertices) normal += mesh_.vertices[each].vertex.normal;
    add(unit_or_zero(normal) * (thin_ ? 0 : kNormalWeight));
    add((vertex.uv0 - origin.uv0) * uv_weights(wedge)[0]);
    add((vertex.uv1 - origin.uv1) * uv_weights(wedge)[1]);
    add(vertex.color);
    for (const vec3& offset : motions_.of(piece_.wedges[wedge].vertices[0])) add(offset * (kMotionWeight / error_));
  }
  return all;
}

// The vertices of a thick and rigid piece are moved to where they fit best. Others stay, and so do their weights.
void CollapsedPiece::collapse(float limit) {
  constexpr unsigned kOptions = meshopt_SimplifyErrorAbsolute | meshopt_SimplifyPermissive;
  const float fattening = thin_ ? kThinnest * error_ - piece_.thickness : 0;
  const size_t count = piece_.wedges.size();
  points_ = piece_.points;
  indices_ = piece_.indices;
  std::vector<vec3> positions;
  std::vector<uint8_t> locks;
  for (uint32_t wedge = 0; wedge < count; ++wedge) {
    const Point& point = points_[piece_.wedges[wedge].point];
    positions.push_back(point.position + point.outward * fattening);
    locks.push_back((point.pinned || (point.shared && !thin_) ? meshopt_SimplifyVertex_Lock : 0) |
                    (keeps_seams(wedge) ? meshopt_SimplifyVertex_Protect : 0));
  }
  const std::vector<float> values = attributes();
  const size_t width = values.size() / count, stride = width * sizeof(float);
  const std::vector<float> weights = weights_of_varying(values, width);
  if (thin_ || motions_.per_vertex > 0) {
    indices_.resize(
        meshopt_simplifyWithAttributes(indices_.data(), piece_.indices.data(), indices_.size(), &positions[0].x, count,
                                       sizeof(vec3), values.data(), stride, weights.data(), width, locks.data(),
                                       std::min(kFewestIndices, indices_.size()), limit, kOptions, nullptr));
    return;
  }
  changes_ = values;
  indices_.resize(meshopt_simplifyWithUpdate(indices_.data(), indices_.size(), &positions[0].x, count, sizeof(vec3),
                                             changes_.data(), stride, weights.data(), width, locks.data(),
                                             std::min(kFewestIndices, indices_.size()), limit, kOptions, nullptr));
  for (size_t at = 0; at < values.size(); ++at) changes_[at] -= values[at];
  for (const uint32_t wedge : indices_) {
    Point& point = points_[piece_.wedges[wedge].point];
    if (!point.border && !point.shared) point.position = positions[wedge];
  }
}

float CollapsedPiece::area(std::vector<vec3>& gradients) const {
  std::vector<uint32_t> corners;
  for (const uint32_t wedge : indices_) corners.push_back(piece_.wedges[wedge].point);
  return area_gradients(points_, corners, gradients);
}

// By Newton's method, on the square root of the area.
void CollapsedPiece::scale_area(float factor) {
  constexpr int kSteps = 4;
  constexpr float kCloseEnough = 0.02F, kMostLostInStep = 0.3F;
  const auto moves = [&](const Point& point) { return !point.pinned && (thin_ || !point.shared); };
  std::vector<vec3> gradients;
  const float wanted = factor * area(gradients);
  float room = error_;
  for (int step = 0; step < kSteps; ++step) {
    const float now = area(gradients);
    float gain = 0;
    for (size_t at = 0; at < points_.size(); ++at) gain += moves(points_[at]) ? glm::length(gradients[at]) : 0;
    if (!(gain > 0) || std::abs(now - wanted) < kCloseEnough * wanted) return;
    const float distance =
        std::clamp(std::max(2 * (std::sqrt(wanted / now) - 1), -kMostLostInStep) * now / gain, -error_, room);
    room -= distance;
    for (size_t at = 0; at < points_.size(); ++at) {
      if (moves(points_[at])) points_[at].position += unit_or_zero(gradients[at]) * distance;
    }
  }
}

void CollapsedPiece::apply_change(uint32_t wedge, render::Vertex& vertex) const {
  if (changes_.empty()) return;
  const float* change = &changes_[wedge * (changes_.size() / piece_.wedges.size())];
  if (piece_.wedges[wedge].vertices.size() == 1 && vertex.normal != vec3(0)) {
    const vec3 normal = unit_or_zero(vertex.normal + glm::make_vec3(change + kNormalAt) / kNormalWeight);
    if (normal != vec3(0)) vertex.normal = normal;
  }
  const glm::vec2 weights = uv_weights(wedge);
  if (weights[0] > 0) vertex.uv0 += glm::make_vec2(change + kUv0At) / weights[0];
  if (weights[1] > 0) vertex.uv1 += glm::make_vec2(change + kUv1At) / weights[1];
  vertex.color =
      glm::clamp(vertex.color + glm::make_vec4(change + kColorAt), glm::vec4(0), glm::max(vertex.color, 1.0F));
}

void CollapsedPiece::paint_from(const Island& island, MeshVertex& corner) const {
  constexpr size_t kMostTried = 256;
  const auto distance = [&](uint32_t wedge) {
    return glm::distance(vertex_of(wedge).vertex.position, corner.vertex.position);
  };
  uint32_t nearest = island.wedges[0];
  for (size_t at = 0; at < island.wedges.size(); at += island.wedges.size() / kMostTried + 1) {
    if (distance(island.wedges[at]) < distance(nearest)) nearest = island.wedges[at];
  }
  const MeshVertex& source = vertex_of(nearest);
  corner.material = source.material;
  corner.vertex.uv0 = source.vertex.uv0;
  corner.vertex.uv1 = source.vertex.uv1;
  corner.vertex.color = source.vertex.color;
}

// At a crease, each corner takes the normal of the side that its triangle is on. A triangle that has come to span
// narrow islands is painted from the largest alone, since what lies between them in the texture is not theirs.
std::vector<MeshVertex> CollapsedPiece::corners() const {
  std::vector<MeshVertex> result;
  for (size_t first = 0; first < indices_.size(); first += 3) {
    const std::span<const uint32_t> wedges = std::span(indices_).subspan(first, 3);
    const auto position = [&](uint32_t wedge) { return points_[piece_.wedges[wedge].point].position; };
    const vec3 face =
        unit_or_zero(glm::cross(position(wedges[1]) - position(wedges[0]), position(wedges[2]) - position(wedges[0])));
    const auto facing = [&](uint32_t vertex) { return glm::dot(mesh_.vertices[vertex].vertex.normal, face); };
    const Island& host = island_of(std::ranges::max(wedges, {}, [&](uint32_t wedge) { return island_of(wedge).area; }));
    for (const uint32_t wedge : wedges) {
      MeshVertex& corner =
          result.emplace_back(mesh_.vertices[std::ranges::max(piece_.wedges[wedge].vertices, {}, facing)]);
      apply_change(wedge, corner.vertex);
      if (&island_of(wedge) != &host) paint_from(host, corner);
      corner.vertex.position = position(wedge);
    }
  }
  return result;
}

}  // namespace studio::lod
