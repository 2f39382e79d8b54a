// The arguments of the kernels that find what a mesh hides from its own vertices.
#include "extensions.glsl"
#include "height_map.glsl"
#include "mesh.glsl"

layout(local_size_x = 64) in;

layout(push_constant, scalar) uniform Arguments {
  Mesh mesh;
  Uints maps;  // [32][y][x][along, against], for the directions of one word
  int size;
  uint word;
};

uint map_index(uint map, ivec2 texel) { return ((map * size + texel.y) * size + texel.x) * 2; }
