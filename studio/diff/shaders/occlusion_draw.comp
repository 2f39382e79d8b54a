// Draws the mesh's height along and against each of 32 directions.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "occlusion.glsl"
#include "raster.glsl"

void plot(ivec2 texel, float height) {
  const uint index = map_index(gl_WorkGroupID.y, texel);
  atomicMin(maps.at[index], height_key(height));
  atomicMin(maps.at[index + 1], height_key(-height));
}

void main() {
  const mat3 axes = map_axes(mesh.directions.at[word * 32 + gl_WorkGroupID.y]);
  FOR_EACH(index, mesh.triangle_count) {
    const uvec4 corners = mesh.triangles.at[index];
    rasterise(to_map(axes, mesh.vertices.at[corners.x].position, size),
              to_map(axes, mesh.vertices.at[corners.y].position, size),
              to_map(axes, mesh.vertices.at[corners.z].position, size), size, 0, 1);
  }
}
