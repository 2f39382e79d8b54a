// Soft shadows at the vertices: the share of a smooth disc round the sun that the mesh leaves open, and its derivatives.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"

layout(local_size_x = 64) in;

// Both have a weighted count in w, and its derivatives for the direction in xyz. `by_softness` is (lost, whole).
Sunlit ratio(vec4 lost, vec4 whole, vec2 by_softness) {
  const float total = whole.w + 1e-3, share = lost.w / total;
  return Sunlit(1 - share, (share * whole.xyz - lost.xyz) / total, (share * by_softness.y - by_softness.x) / total);
}

void main() {
  Mesh mesh = problem.mesh;
  const vec3 to_sun = normalize(parameter3(kToSun));
  const float radius = parameter(kSoftness), depth = 1 - cos(radius);
  // The directions are evenly spaced in y, so the disc lies within one run of them.
  const float polar = acos(clamp(to_sun.y, -1, 1));
  const vec2 run = (1 - cos(clamp(polar + vec2(-radius, radius), 0, kPi))) / 2 * mesh.direction_count;
  FOR_EACH(vertex, mesh.vertex_count) {
    const vec3 normal = mesh.vertices.at[vertex].normal;
    mat2x4 lost = mat2x4(0), whole = mat2x4(0);
    mat2 by_softness = mat2(0);
    for (uint index = uint(run.x); index < min(uint(run.y) + 1, mesh.direction_count); ++index) {
      const vec3 direction = mesh.directions.at[index];
      const float x = 1 - (1 - dot(to_sun, direction)) / depth;
      if (x <= 0) continue;
      const vec2 cosines = max(vec2(1, -1) * dot(normal, direction), 0);
      const float occluded = float(is_occluded(mesh, vertex, index));
      const vec4 weight = vec4(2 * x / depth * direction, x * x);
      whole += outerProduct(weight, cosines);
      lost += outerProduct(weight * occluded, cosines);
      by_softness += outerProduct(2 * x * (1 - x) * sin(radius) / depth * vec2(occluded, 1), cosines);
    }
    problem.sunlit.at[vertex * 2] = ratio(lost[0], whole[0], by_softness[0]);
    problem.sunlit.at[vertex * 2 + 1] = ratio(lost[1], whole[1], by_softness[1]);
  }
}
