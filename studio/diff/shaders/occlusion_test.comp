// Tests each vertex against the height maps of 32 directions and their opposites.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "occlusion.glsl"

// The point is lifted towards the light's side of its surface by more than a texel's diagonal, so that a plane never
// shades itself.
uint covered(uint map, uint against, mat3 axes, Vertex vertex) {
  const float way = against == 0 ? 1 : -1;
  const float lift = (way * dot(vertex.normal, axes[2]) < 0 ? -2.0 : 2.0) / size;
  const vec3 p = to_map(axes, vertex.position + lift * vertex.normal, size);
  const ivec2 texel = clamp(ivec2(p.xy), 0, size - 1);
  return maps.at[map_index(map, texel) + against] < height_key(way * p.z) ? 1 : 0;
}

void main() {
  FOR_EACH(index, mesh.vertex_count) {
    const Vertex vertex = mesh.vertices.at[index];
    uint along = 0, against = 0;
    [[dont_unroll]] for (uint map = 0; map < 32; ++map) {
      const mat3 axes = map_axes(mesh.directions.at[word * 32 + map]);
      along |= covered(map, 0, axes, vertex) << map;
      against |= covered(map, 1, axes, vertex) << (31 - map);
    }
    mesh.occluded.at[word * mesh.vertex_count + index] = along;
    mesh.occluded.at[(mesh.direction_count / 32 - 1 - word) * mesh.vertex_count + index] = against;
  }
}
