#version 460
// Averages SSAO's 4x4 pattern away, over the neighbours that lie near the pixel's plane and face its way.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/scene.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D depth_image;
layout(binding = 1) uniform sampler2D face_image;
layout(binding = 2) uniform sampler2D noisy_image;
layout(binding = 3, r32f) uniform writeonly image2D ao_image;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const float depth = texelFetch(depth_image, pixel, 0).r;
  const vec3 position = position_at(pixel, depth), n = texelFetch(face_image, pixel, 0).xyz;
  const float tolerance = 4 * distance(position_at(pixel + ivec2(0, 1), depth), position);
  vec2 sum = 1e-4 * vec2(texelFetch(noisy_image, pixel, 0).r, 1);
  [[dont_unroll]] for (int i = 0; i < 25 && depth > 0; ++i) {
    const ivec2 offset = ivec2(i % 5, i / 5) - 2, other = clamp(pixel + offset, ivec2(0), frame.size - 1);
    const float gap = abs(dot(position_at(other, texelFetch(depth_image, other, 0).r) - position, n));
    const float facing = square(saturate(dot(texelFetch(face_image, other, 0).xyz, n)));
    const vec2 share = min(2.5 - abs(vec2(offset)), 1);  // the outer rows hold the same cell, and count half each
    sum += share.x * share.y * facing * saturate(1 - gap / tolerance) * vec2(texelFetch(noisy_image, other, 0).r, 1);
  }
  imageStore(ao_image, pixel, vec4(sum.x / sum.y));
}
