// The mesh of studio/diff/mesh.h, and what studio/diff/gpu_mesh.cpp derives from it.

struct Vertex {
  vec3 position;
  vec3 normal;
  vec2 uv;
  vec3 color;
  float roughness;
  float metalness;
};

struct Material {
  uint first_texel, width, height, levels;  // no texture has no levels
  uint wrap_u, wrap_v;
  float specular;
};

ARRAY(Vertices, Vertex, 4);
ARRAY(Materials, Material, 4);
ARRAY(Texels, uvec2, 8);

struct Mesh {
  Vertices vertices;
  Uvec4s triangles;  // three vertices and a material
  Uvec4s edges;      // two ends, and the third vertex on each side
  Materials materials;
  Texels texels;     // four halves each
  Vec3s directions;  // by falling y; the second half is the first, negated and reversed
  Uints occluded;    // [direction / 32][vertex], a bit for each direction
  Floats blocked;    // [vertex][front, back][9]: Surface::blocked
  uint vertex_count, triangle_count, edge_count, direction_count;
};

bool is_occluded(Mesh mesh, uint vertex, uint direction) {
  return (mesh.occluded.at[direction / 32 * mesh.vertex_count + vertex] >> (direction % 32) & 1) != 0;
}
