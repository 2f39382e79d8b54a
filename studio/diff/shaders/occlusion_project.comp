// Projects the cosine of each vertex's occluded directions onto the harmonics, for both sides of the surface.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "occlusion.glsl"
#include "harmonics.glsl"

void main() {
  FOR_EACH(vertex, mesh.vertex_count) {
    const vec3 normal = mesh.vertices.at[vertex].normal;
    vec2 sums[9];
    [[unroll]] for (int k = 0; k < 9; ++k) sums[k] = vec2(0);
    for (uint index = 0; index < mesh.direction_count; ++index) {
      const vec3 direction = mesh.directions.at[index];
      const vec2 cosines = max(vec2(1, -1) * dot(normal, direction), 0) * float(is_occluded(mesh, vertex, index));
      const float basis[9] = harmonics(direction);
      [[unroll]] for (int k = 0; k < 9; ++k) sums[k] += cosines * basis[k];
    }
    const float solid_angle = 4 * kPi / mesh.direction_count;
    [[unroll]] for (int k = 0; k < 9; ++k) {
      mesh.blocked.at[vertex * 18 + k] = sums[k].x * solid_angle;
      mesh.blocked.at[vertex * 18 + 9 + k] = sums[k].y * solid_angle;
    }
  }
}
