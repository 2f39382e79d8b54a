// Draws one instance of the character into the height maps. Groups run over layers in y, and share phases along z.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "composite.glsl"
#include "studio/diff/shaders/raster.glsl"

layout(local_size_x = 64) in;

layout(push_constant, scalar) uniform Arguments { uint instance, triangles, lanes; };

int start, side;

void plot(ivec2 texel, float height) { atomicMin(composite.maps.at[start + texel.y * side + texel.x], height_key(height)); }

void main() {
  const int layer = int(gl_WorkGroupID.y);
  side = map_side(layer);
  for (uint item = gl_GlobalInvocationID.x; item < triangles * lanes; item += gl_NumWorkGroups.x * 64) {
    const mat3 corners = (load_triangle(instance, item / lanes).corners - outerProduct(composite.center, vec3(1))) / composite.radius;
    for (int phase = int(gl_WorkGroupID.z); phase < kPhases; phase += int(gl_NumWorkGroups.z)) {
      const mat3 axes = map_axes(composite.casters[layer * kPhases + phase].direction);
      start = map_start(layer, phase);
      rasterise(to_map(axes, corners[0], side), to_map(axes, corners[1], side), to_map(axes, corners[2], side), side,
                int(item % lanes), int(lanes));
    }
  }
}
