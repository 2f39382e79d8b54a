// What the kernels of an outline problem's step share. A group's z is its view.
#include "blur.glsl"
#include "extensions.glsl"

const int kRaysAcross = 8;  // a pixel

struct View {
  vec3 right, down;
  vec2 center;
};

ARRAY(Views, View, 4);
ARRAY(Vec2s, vec2, 8);

layout(push_constant, scalar) uniform Arguments {
  Views views;
  // These two have the stand-in's, and then the original's.
  Vec3s points;
  Uints indices;
  Uvec4s edges;  // of the stand-in: two ends, and the third point on each side
  Vec3s moves;
  Sums gradients;
  Uints rays;    // [view][stand-in, original][y][x / 32], a bit for each ray that hits
  Floats gaps;   // [view][y][x]: the stand-in's coverage less the original's
  Vec2s slopes;  // of the loss, for the blurred gap and for the sharp one
  uint stand_in_triangles, triangles, edge_count;
  int side;
};

#define VIEW views.at[gl_WorkGroupID.z]

vec2 on_screen(vec3 position) { return vec2(dot(position, VIEW.right), dot(position, VIEW.down)) + VIEW.center; }
vec3 moved(uint point) { return points.at[point] + moves.at[point]; }

uint word_of(uint mesh, ivec2 ray) {
  const int across = side * kRaysAcross;
  return ((2 * gl_WorkGroupID.z + mesh) * across + ray.y) * (across / 32) + ray.x / 32;
}

// The border's values continue outwards.
uint pixel_index(ivec2 pixel) {
  pixel = clamp(pixel, 0, side - 1);
  return (gl_WorkGroupID.z * side + pixel.y) * side + pixel.x;
}
