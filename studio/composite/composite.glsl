// What the compositing kernels share. Positions are the renderer's: the character's own, measured from the camera.
//
// The character's height is drawn along 16 directions in the sun's disc and 128 in the sky. Each pixel of a 4x4 tile
// tests a sixteenth of them, its phase, so the mean over any such tile has them all.
#extension GL_EXT_control_flow_attributes : require
#include "render/passes/surface.glsl"
#include "studio/depth/filtered.glsl"
#include "studio/diff/shaders/height_map.glsl"

const int kPhases = 16, kSkyLayers = 8, kSunSide = 256, kSkySide = 64;

struct Caster {
  vec3 direction;
  vec3 share;  // of the ground's irradiance
};

layout(buffer_reference, scalar, buffer_reference_align = 4) buffer HeightMaps { uint at[]; };

layout(binding = 0, scalar) uniform Composite {
  HeightMaps maps;
  FilteredDepth depth;
  ivec2 depth_size;
  float depth_scale;     // from metres
  float depth_strength;  // 0 if there is no depth
  vec3 center;
  float radius;
  float ground;
  Caster casters[kPhases * (1 + kSkyLayers)];  // [layer][phase]; layer 0 is the sun
}
composite;

int map_side(int layer) { return layer == 0 ? kSunSide : kSkySide; }

int map_start(int layer, int phase) {
  return layer == 0 ? phase * kSunSide * kSunSide
                    : kPhases * kSunSide * kSunSide + ((layer - 1) * kPhases + phase) * kSkySide * kSkySide;
}

// 0 where it is unknown.
float real_depth(ivec2 texel) {
  const ivec2 inside = clamp(texel, ivec2(0), composite.depth_size - 1);
  return composite.depth.at[inside.y * composite.depth_size.x + inside.x].x * composite.depth_scale;
}
