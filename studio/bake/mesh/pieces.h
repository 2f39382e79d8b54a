// Takes a mesh apart into connected pieces, and finds their seams, borders and thickness.
#pragma once

#include "studio/bake/mesh/mesh.h"

namespace studio::lod {

// A place in space that triangles share.
struct Point {
  glm::vec3 position{0};
  glm::vec3 outward{0};  // the way in which it moves if its piece grows thicker; of length 1 or 0
  bool border = false;
  bool shared = false;  // with another piece
  bool pinned = false;  // it may neither move nor go
};

// The vertices at one point that differ only in their normals and tangents.
struct Wedge {
  uint32_t point = 0, island = 0;
  std::vector<uint32_t> vertices;  // of the mesh
};

// A part of a piece with no seam across it.
struct Island {
  std::vector<uint32_t> wedges;
  float area = 0;
  float width = 0;
  glm::vec2 length_per_uv{0};  // of each set of texture coordinates; 0 if it does not vary
};

struct Piece {
  std::vector<Point> points;
  std::vector<Wedge> wedges;
  std::vector<Island> islands;
  std::vector<uint32_t> indices;  // of wedges
  render::Bounds bounds;
  float area = 0;
  float thickness = 0;  // a rope's radius, or half a ribbon's width; infinite for a flat thing with no edge
};

// Where a few made-up poses move each vertex. Vertices whose motions differ are told apart, and kept apart.
struct Motions {
  size_t per_vertex = 0;
  std::vector<glm::vec3> offsets;

  std::span<const glm::vec3> of(size_t vertex) const {
    return std::span(offsets).subspan(vertex * per_vertex, per_vertex);
  }
};

Motions probe_motions(const render::Scene& scene, const Mesh& mesh);

// Pieces that are near each other are near in the list. Triangles with no area between their points are left out.
std::vector<Piece> find_pieces(const Mesh& mesh, const Motions& motions);

// Positions in one cell differ only by rounding, as at the join of a turned shape. `bounds` hold them all.
glm::ivec3 cell_of(const glm::vec3& position, const render::Bounds& bounds);

// How fast the area grows as each point moves. `corners` are indices of points, and the area is returned.
float area_gradients(std::span<const Point> points, std::span<const uint32_t> corners,
                     std::vector<glm::vec3>& gradients);

}  // namespace studio::lod
