// Counts each pixel's rays.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "outline_problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

int hits(uint mesh, ivec2 ray) {
  return bitCount(bitfieldExtract(rays.at[word_of(mesh, ray)], ray.x & 31, kRaysAcross));
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  int gap = 0;
  for (int row = 0; row < kRaysAcross; ++row) {
    const ivec2 ray = pixel * kRaysAcross + ivec2(0, row);
    gap += hits(0, ray) - hits(1, ray);
  }
  gaps.at[pixel_index(pixel)] = float(gap) / (kRaysAcross * kRaysAcross);
}
