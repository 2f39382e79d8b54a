// Marks the rays that hit each mesh, a row of a triangle at a time.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "outline_problem.glsl"

layout(local_size_x = 64) in;

// Widens `span` to where the edge crosses the row. Both of an edge's triangles get the same answer.
void cross_row(vec2 a, vec2 b, float y, inout vec2 span) {
  const vec2 top = a.y < b.y ? a : b, bottom = a.y < b.y ? b : a;
  if (y < top.y || y >= bottom.y) return;
  const float x = mix(top.x, bottom.x, (y - top.y) / (bottom.y - top.y));
  span = vec2(min(span.x, x), max(span.y, x));
}

void main() {
  const float across = side * kRaysAcross;
  FOR_EACH(triangle, triangles) {
    const uint mesh = triangle < stand_in_triangles ? 0 : 1;
    vec2 corners[3];
    [[unroll]] for (int i = 0; i < 3; ++i) {
      const uint point = indices.at[3 * triangle + i];
      corners[i] = on_screen(mesh == 0 ? moved(point) : points.at[point]) * kRaysAcross - 0.5;
    }
    const vec3 ys = vec3(corners[0].y, corners[1].y, corners[2].y);
    const ivec2 range = ivec2(clamp(ceil(vec2(min(ys.x, min(ys.y, ys.z)), max(ys.x, max(ys.y, ys.z)))), 0, across));
    for (int y = range.x; y < range.y; ++y) {
      vec2 span = vec2(across, 0);
      [[unroll]] for (int i = 0; i < 3; ++i) cross_row(corners[i], corners[(i + 1) % 3], y, span);
      const ivec2 run = ivec2(clamp(ceil(span), 0, across));
      for (int x = run.x; x < run.y; x = (x | 31) + 1) {
        atomicOr(rays.at[word_of(mesh, ivec2(x, y))], bitfieldInsert(0u, ~0u, x & 31, min(run.y - x, 32 - (x & 31))));
      }
    }
  }
}
