#version 460
// In one group: finds the stops that bring the picture's log-average luminance to middle grey, and moves towards them.
// Luminance is first averaged in cells, so that the noise of a traced picture does not bias it. Black is left out.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D radiance_image;
layout(binding = 1, r32f) uniform image2D stops_image;

layout(push_constant) uniform Adaptation { float share; };

const int kCellsPerThread = 3, kTapsPerCell = 6;  // on each axis

shared vec2 sums[64];

float cell_luminance(ivec2 cell) {
  float sum = 0;
  [[dont_unroll]] for (int i = 0; i < kTapsPerCell * kTapsPerCell; ++i) {
    const ivec2 tap = cell * kTapsPerCell + ivec2(i % kTapsPerCell, i / kTapsPerCell);
    const vec2 uv = center_uv(tap, ivec2(8 * kCellsPerThread * kTapsPerCell));
    sum += luminance(storable(textureLod(radiance_image, uv, 0).rgb));
  }
  return sum / (kTapsPerCell * kTapsPerCell);
}

void main() {
  vec2 sum = vec2(0);
  [[dont_unroll]] for (int i = 0; i < kCellsPerThread * kCellsPerThread; ++i) {
    const ivec2 first = ivec2(gl_LocalInvocationID.xy) * kCellsPerThread;
    const float light = cell_luminance(first + ivec2(i % kCellsPerThread, i / kCellsPerThread));
    if (light > 1e-6) sum += vec2(log2(light), 1);
  }
  sums[gl_LocalInvocationIndex] = sum;
  barrier();
  if (gl_LocalInvocationIndex != 0) return;
  for (int i = 1; i < 64; ++i) sum += sums[i];
  const float stops = share < 1 ? imageLoad(stops_image, ivec2(0)).r : 0;
  imageStore(stops_image, ivec2(0), vec4(sum.y > 0 ? mix(stops, log2(0.18) - sum.x / sum.y, share) : stops));
}
