// Finds each pixel's nearest triangle, or for a pixel just outside the mesh its nearest contour edge.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"
#include "camera.glsl"
#include "raster.glsl"

layout(local_size_x = 64) in;

uint drawn;

void keep_least(ivec2 pixel, uint64_t flag, float value) {
  atomicMin(problem.keys.at[pixel_index(gl_WorkGroupID.y, pixel)], flag | uint64_t(floatBitsToUint(value)) << 32 | drawn);
}

void plot(ivec2 pixel, float inverse_depth) { keep_least(pixel, 0, 1 / inverse_depth); }

vec3 on_screen(Camera camera, uint vertex) {
  const vec3 point = in_camera(camera, vertex);
  return point.z > kNear ? vec3(project(camera, point), 1 / point.z) : vec3(0);
}

void draw_triangle(Camera camera, uvec4 corners) {
  const vec3 a = on_screen(camera, corners.x), b = on_screen(camera, corners.y), c = on_screen(camera, corners.z);
  if (min(min(a.z, b.z), c.z) > 0) rasterise(a, b, c, problem.size, 0, 1);
}

// A contour has both its triangles on one side.
void draw_edge(Camera camera, uvec4 edge) {
  const vec3 a = on_screen(camera, edge.x), b = on_screen(camera, edge.y);
  const float left = wedge(b.xy - a.xy, on_screen(camera, edge.z).xy - a.xy);
  const float right = wedge(b.xy - a.xy, on_screen(camera, edge.w).xy - a.xy);
  if (min(a.z, b.z) == 0 || left * right < 0) return;
  const ivec2 low = ivec2(clamp(ceil(min(a.xy, b.xy) - problem.reach - 0.5), 0, problem.size));
  const ivec2 high = ivec2(clamp(floor(max(a.xy, b.xy) + problem.reach - 0.5), -1, problem.size - 1));
  for (int y = low.y; y <= high.y; ++y) {
    for (int x = low.x; x <= high.x; ++x) {
      const vec2 p = vec2(x, y) + 0.5;
      const float away = distance(p, mix(a.xy, b.xy, nearest_on(a.xy, b.xy, p)));
      if (away < problem.reach) keep_least(ivec2(x, y), kOutside, away);
    }
  }
}

void main() {
  const Camera camera = load_camera(gl_WorkGroupID.y);
  const uint triangles = problem.mesh.triangle_count;
  FOR_EACH(index, triangles + (problem.mask_weight > 0 ? problem.mesh.edge_count : 0)) {
    drawn = index < triangles ? index : index - triangles;
    if (index < triangles) {
      draw_triangle(camera, problem.mesh.triangles.at[drawn]);
    } else {
      draw_edge(camera, problem.mesh.edges.at[drawn]);
    }
  }
}
