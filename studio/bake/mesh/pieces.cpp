// Welds a mesh, and follows what is joined to what.
#include "studio/bake/mesh/pieces.h"

#include <meshoptimizer.h>
#include <glm/geometric.hpp>

#include <algorithm>
#include <bit>
#include <numeric>

#include "render/scene/procedural.h"

namespace studio::lod {
namespace {

using glm::vec2;
using glm::vec3;

constexpr uint32_t kUnseen = UINT32_MAX;

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0U); }

  void join(uint32_t a, uint32_t b) { parents_[root(a)] = root(b); }

  // The items of each set.
  std::vector<std::vector<uint32_t>> list() {
    std::vector<std::vector<uint32_t>> sets;
    std::vector<uint32_t> places(parents_.size(), kUnseen);
    for (uint32_t item = 0; item < parents_.size(); ++item) {
      uint32_t& place = places[root(item)];
      if (place == kUnseen) place = static_cast<uint32_t>(sets.size());
      if (place == sets.size()) sets.emplace_back();
      sets[place].push_back(item);
    }
    return sets;
  }

 private:
  uint32_t root(uint32_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  std::vector<uint32_t> parents_;
};

size_t number_points(const Mesh& mesh, std::vector<uint32_t>& numbers) {
  const render::Bounds bounds = mesh.bounds();
  std::vector<glm::ivec3> cells;
  for (const MeshVertex& each : mesh.vertices) cells.push_back(cell_of(each.vertex.position, bounds));
  return number_distinct(cells, numbers);
}

uint32_t motion_key(std::span<const vec3> offsets) {
  uint32_t key = 0;
  for (const vec3& offset : offsets) {
    for (int axis = 0; axis < 3; ++axis) key = std::rotl(key, 7) * 2654435761U + std::bit_cast<uint32_t>(offset[axis]);
  }
  return key;
}

size_t number_wedges(const Mesh& mesh, const Motions& motions, std::span<const uint32_t> points,
                     std::vector<uint32_t>& numbers) {
  struct Key {
    uint32_t point, material, motion;
    vec2 uv0, uv1;
    glm::vec4 color;
  };
  std::vector<Key> keys;
  for (size_t at = 0; at < mesh.vertices.size(); ++at) {
    const render::Vertex& vertex = mesh.vertices[at].vertex;
    keys.push_back({points[at], mesh.vertices[at].material, motion_key(motions.of(at)), vertex.uv0 + 0.0F,
                    vertex.uv1 + 0.0F, vertex.color});  // adding 0 takes the sign from -0
  }
  return number_distinct(keys, numbers);
}

float cross_2d(const vec2& a, const vec2& b) { return a.x * b.y - a.y * b.x; }

void find_islands(const Mesh& mesh, Piece& piece) {
  DisjointSets sets(piece.wedges.size());
  for (size_t at = 0; at < piece.indices.size(); ++at) sets.join(piece.indices[at], piece.indices[at / 3 * 3]);
  for (std::vector<uint32_t>& wedges : sets.list()) piece.islands.push_back({std::move(wedges)});
  const size_t count = piece.islands.size();
  std::vector<render::Bounds> boxes(count);
  std::vector<vec2> uv_areas(count, vec2(0));
  for (uint32_t island = 0; island < count; ++island) {
    for (const uint32_t wedge : piece.islands[island].wedges) {
      piece.wedges[wedge].island = island;
      boxes[island].add(piece.points[piece.wedges[wedge].point].position);
    }
  }
  for (size_t first = 0; first < piece.indices.size(); first += 3) {
    const auto corner = [&](size_t i) {
      return mesh.vertices[piece.wedges[piece.indices[first + i]].vertices[0]].vertex;
    };
    const render::Vertex a = corner(0), b = corner(1), c = corner(2);
    const uint32_t island = piece.wedges[piece.indices[first]].island;
    piece.islands[island].area += glm::length(glm::cross(b.position - a.position, c.position - a.position)) / 2;
    uv_areas[island] +=
        glm::abs(vec2(cross_2d(b.uv0 - a.uv0, c.uv0 - a.uv0), cross_2d(b.uv1 - a.uv1, c.uv1 - a.uv1))) / 2.0F;
  }
  for (size_t at = 0; at < count; ++at) {
    Island& island = piece.islands[at];
    island.width = island.area / (2 * boxes[at].radius());
    for (int set = 0; set < 2; ++set) {
      if (uv_areas[at][set] > 1e-12F) island.length_per_uv[set] = std::sqrt(island.area / uv_areas[at][set]);
    }
  }
}

// The piece grows along its normals, and from its borders. Bumps gain as much area as hollows lose, so only a narrow
// thing gains much.
void find_thickness(Piece& piece) {
  std::vector<uint32_t> corners;
  for (const uint32_t wedge : piece.indices) corners.push_back(piece.wedges[wedge].point);
  std::vector<vec3> gradients;
  piece.area = area_gradients(piece.points, corners, gradients);
  std::vector<vec3> normals(piece.points.size(), vec3(0));
  std::vector<uint64_t> open_edges(
      piece.points.size());  // a closed fan leaves each neighbour as often as it comes back
  for (size_t at = 0; at < corners.size(); ++at) {
    const uint64_t next = corners[at / 3 * 3 + (at + 1) % 3], last = corners[at / 3 * 3 + (at + 2) % 3];
    const vec3& here = piece.points[corners[at]].position;
    normals[corners[at]] += glm::cross(piece.points[next].position - here, piece.points[last].position - here);
    open_edges[corners[at]] += next * next * next - last * last * last;
  }
  float facing = 0;
  for (size_t at = 0; at < normals.size(); ++at) {
    piece.points[at].border = open_edges[at] != 0;
    normals[at] = unit_or_zero(normals[at]);
    facing += glm::dot(normals[at], gradients[at]);
  }
  float gain = 0;
  for (size_t at = 0; at < normals.size(); ++at) {
    Point& point = piece.points[at];
    point.outward = point.border ? unit_or_zero(gradients[at]) : facing < 0 ? -normals[at] : normals[at];
    gain += glm::dot(point.outward, gradients[at]);
  }
  piece.thickness = gain > 0 ? piece.area / gain : std::numeric_limits<float>::infinity();
}

// Lips that meet at rest must still part.
void pin_partings(const Motions& motions, Piece& piece) {
  std::vector<uint32_t> first(piece.points.size(), kUnseen);
  for (const Wedge& wedge : piece.wedges) {
    if (first[wedge.point] == kUnseen) first[wedge.point] = wedge.vertices[0];
    const auto agree = [&](const vec3& a, const vec3& b) {
      return glm::distance(a, b) < 1e-4F * piece.bounds.radius();
    };
    if (!std::ranges::equal(motions.of(first[wedge.point]), motions.of(wedge.vertices[0]), agree)) {
      piece.points[wedge.point].pinned = true;
    }
  }
}

// Gives each edge a number, whichever way it runs. `corners` are those of triangles.
size_t number_edges(std::span<const uint32_t> corners, std::span<const uint32_t> ends, std::vector<uint32_t>& numbers) {
  std::vector<glm::uvec2> edges;
  for (size_t at = 0; at < corners.size(); ++at) {
    const uint32_t from = ends[corners[at]], to = ends[corners[at / 3 * 3 + (at + 1) % 3]];
    edges.emplace_back(std::min(from, to), std::max(from, to));
  }
  return number_distinct(edges, numbers);
}

// Lists the triangles of each piece. Where more than two meet at an edge, as in a net, no edge could collapse. There
// only those with no seam between them hold together.
std::vector<std::vector<uint32_t>> find_joined(std::span<const uint32_t> corners, std::span<const uint32_t> point_of,
                                               std::span<const uint32_t> wedge_of) {
  DisjointSets sets(corners.size() / 3);
  for (const bool by_wedges : {false, true}) {
    std::vector<uint32_t> edges;
    std::vector<uint32_t> uses(number_edges(corners, by_wedges ? wedge_of : point_of, edges)),
        last(uses.size(), kUnseen);
    for (const uint32_t edge : edges) ++uses[edge];
    for (uint32_t at = 0; at < edges.size(); ++at) {
      const uint32_t other = std::exchange(last[edges[at]], at / 3);
      if (other != kUnseen && (by_wedges || uses[edges[at]] == 2)) sets.join(other, at / 3);
    }
  }
  return sets.list();
}

// Makes pieces one after another, and notes the points that they share.
class PieceMaker {
 public:
  PieceMaker(const Mesh& mesh, const Motions& motions)
      : mesh_(mesh),
        points_(number_points(mesh, point_of_)),
        wedges_(number_wedges(mesh, motions, point_of_, wedge_of_)),
        vertices_(mesh.vertices.size()) {}

  std::vector<Piece> make() && {
    std::vector<uint32_t> corners;
    for (size_t first = 0; first < mesh_.indices.size(); first += 3) {
      const auto point = [&](size_t i) { return point_of_[mesh_.indices[first + i]]; };
      if (point(0) == point(1) || point(1) == point(2) || point(2) == point(0)) continue;
      for (size_t i = 0; i < 3; ++i) corners.push_back(mesh_.indices[first + i]);
    }
    for (const std::vector<uint32_t>& triangles : find_joined(corners, point_of_, wedge_of_)) {
      pieces_.emplace_back();
      for (const size_t triangle : triangles) {
        for (size_t i = 0; i < 3; ++i) add_corner(corners[3 * triangle + i]);
      }
    }
    return std::move(pieces_);
  }

 private:
  // Where an item of the mesh was last put.
  struct Home {
    uint32_t piece = kUnseen, place = 0;
  };

  void add_corner(uint32_t vertex) {
    const auto index = static_cast<uint32_t>(pieces_.size() - 1);
    Piece& piece = pieces_.back();
    Home& point = points_[point_of_[vertex]];
    Home& wedge = wedges_[wedge_of_[vertex]];
    if (point.piece != index) {
      piece.points.push_back({mesh_.vertices[vertex].vertex.position});
      piece.bounds.add(piece.points.back().position);
      if (point.piece != kUnseen) piece.points.back().shared = pieces_[point.piece].points[point.place].shared = true;
      point = {index, static_cast<uint32_t>(piece.points.size() - 1)};
    }
    if (wedge.piece != index) {
      wedge = {index, static_cast<uint32_t>(piece.wedges.size())};
      piece.wedges.push_back({point.place});
    }
    if (std::exchange(vertices_[vertex].piece, index) != index) piece.wedges[wedge.place].vertices.push_back(vertex);
    piece.indices.push_back(wedge.place);
  }

  const Mesh& mesh_;
  std::vector<uint32_t> point_of_, wedge_of_;  // each vertex
  std::vector<Home> points_, wedges_, vertices_;
  std::vector<Piece> pieces_;
};

std::vector<Piece> in_spatial_order(std::vector<Piece> pieces) {
  if (pieces.empty()) return pieces;
  std::vector<vec3> centers;
  for (const Piece& piece : pieces) centers.push_back(piece.bounds.center());
  std::vector<uint32_t> places(pieces.size());
  meshopt_spatialSortRemap(places.data(), &centers[0].x, centers.size(), sizeof(vec3));
  std::vector<Piece> sorted(pieces.size());
  for (size_t at = 0; at < pieces.size(); ++at) sorted[places[at]] = std::move(pieces[at]);
  return sorted;
}

}  // namespace

glm::ivec3 cell_of(const vec3& position, const render::Bounds& bounds) {
  constexpr double kCells = 1 << 18;
  constexpr double kOffGrid = 0.3183;  // so that round numbers do not lie between two cells
  const double cell = std::max(bounds.radius() / kCells, 1e-38);
  return glm::clamp((glm::dvec3(position) - glm::dvec3(bounds.low)) / cell + kOffGrid, -4 * kCells, 4 * kCells);
}

float area_gradients(std::span<const Point> points, std::span<const uint32_t> corners, std::vector<vec3>& gradients) {
  gradients.assign(points.size(), vec3(0));
  double area = 0;
  for (size_t first = 0; first < corners.size(); first += 3) {
    const auto at = [&](size_t i) { return points[corners[first + i % 3]].position; };
    const vec3 across = glm::cross(at(1) - at(0), at(2) - at(0));
    const vec3 normal = unit_or_zero(across);
    area += glm::dot(across, normal) / 2;
    for (size_t i = 0; i < 3; ++i) gradients[corners[first + i]] += glm::cross(normal, at(i + 2) - at(i + 1)) / 2.0F;
  }
  return static_cast<float>(area);
}

// Each joint is shifted in a direction of its own. Morph targets are summed into a few poses.
Motions probe_motions(const render::Scene& scene, const Mesh& mesh) {
  constexpr size_t kSkinPoses = 2, kMorphPoses = 4;
  constexpr float kShiftOfRadius = 0.1F;
  size_t skin_poses = 0, morph_poses = 0;
  for (const MeshVertex& each : mesh.vertices) {
    if (each.primitive == MeshVertex::kRigid) continue;
    const render::Primitive& source = scene.primitives[each.primitive];
    if (source.influences_per_vertex > 0) skin_poses = kSkinPoses;
    morph_poses = std::clamp<size_t>(source.target_count, morph_poses, kMorphPoses);
  }
  Motions motions{skin_poses + morph_poses};
  motions.offsets.resize(motions.per_vertex * mesh.vertices.size(), vec3(0));
  const float shift = kShiftOfRadius * mesh.bounds().radius();
  for (size_t at = 0; at < mesh.vertices.size(); ++at) {
    const MeshVertex& each = mesh.vertices[at];
    if (each.primitive == MeshVertex::kRigid) continue;
    const render::Primitive& source = scene.primitives[each.primitive];
    vec3* const offsets = &motions.offsets[at * motions.per_vertex];
    for (size_t i = 0; i < source.influences_per_vertex; ++i) {
      const auto [joint, weight] =
          scene.influences[source.first_influence + size_t{each.place} * source.influences_per_vertex + i];
      render::Random random(joint);
      for (size_t pose = 0; pose < skin_poses; ++pose) offsets[pose] += random.direction() * (shift * weight);
    }
    for (uint32_t target = 0; target < source.target_count; ++target) {
      const size_t delta = source.first_delta + size_t{target} * source.vertex_count + each.place;
      offsets[skin_poses + target % morph_poses] +=
          scene.morph_deltas[delta].position * (0.8F + 0.2F * render::hash(target, 0));  // so that opposites add up
    }
  }
  return motions;
}

std::vector<Piece> find_pieces(const Mesh& mesh, const Motions& motions) {
  std::vector<Piece> pieces = PieceMaker(mesh, motions).make();
  for (Piece& piece : pieces) {
    find_islands(mesh, piece);
    find_thickness(piece);
    pin_partings(motions, piece);
  }
  return in_spatial_order(std::move(pieces));
}

}  // namespace studio::lod
