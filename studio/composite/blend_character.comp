// Shadows the photo, and lays the character over it wherever nothing real is nearer.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "composite.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 1) uniform sampler2D photo;
layout(binding = 2) uniform sampler2D character;  // premultiplied
layout(binding = 3) uniform sampler2D character_depth;
layout(binding = 4) uniform sampler2D lost_light;
layout(binding = 5, rgba16f) uniform writeonly image2D result;
layout(binding = 6, rgba16f) uniform writeonly image2D shadow;
layout(binding = 7, r32f) uniform writeonly image2D matte;

// A 5x5 window with halved edges counts each phase once. At the border it moves inwards, to keep them all.
vec3 remaining_light(ivec2 pixel) {
  const ivec2 middle = max(min(pixel, frame.size - 3), 2);
  vec3 lost = vec3(0);
  [[dont_unroll]] for (int tap = 0; tap < 25; ++tap) {
    const ivec2 offset = ivec2(tap % 5, tap / 5) - 2;
    const vec2 weights = 1 - 0.5 * vec2(equal(abs(offset), ivec2(2)));
    lost += weights.x * weights.y * texelFetch(lost_light, min(middle + offset, frame.size - 1), 0).rgb;
  }
  return max(1 - lost / kPhases, 0);
}

// A pixel at the character's edge may be covered in part while its centre is not. One that has no depth at all, such
// as glass, is taken to be at the character's middle.
float nearest_depth(ivec2 pixel) {
  const float middle = dot(composite.center, frame.forward), farthest = middle + composite.radius;
  float depth = texelFetch(character_depth, pixel, 0).r;
  if (depth > 0 && depth < farthest) return depth;
  depth = farthest;
  [[dont_unroll]] for (int tap = 0; tap < 9; ++tap) {
    const float other = texelFetch(character_depth, clamp(pixel + ivec2(tap % 3, tap / 3) - 1, ivec2(0), frame.size - 1), 0).r;
    if (other > 0) depth = min(depth, other);
  }
  return depth < farthest ? depth : middle;
}

// Nearby depths vote, by their distance and their likeness in colour. So the edge is soft, and follows the photo's
// where the sensor's is ragged.
float hidden_share(vec2 uv, vec3 color, float depth) {
  const vec2 place = uv * composite.depth_size;
  vec2 votes = vec2(0);
  [[dont_unroll]] for (int tap = 0; tap < 81; ++tap) {
    const ivec2 texel = ivec2(place) + ivec2(tap % 9, tap / 9) - 4;
    const vec2 center = vec2(texel) + 0.5;
    const float unlike = color_distance(color, textureLod(photo, center / composite.depth_size, 0).rgb);
    const float weight = exp(-dot(center - place, center - place) / 8) * (exp(-square(unlike / 0.05)) + 1e-3);
    const float real = real_depth(texel);
    votes += weight * vec2(real > 0 ? smoothstep(0.5 * kDepthNoise, 1.5 * kDepthNoise, 1 - real / depth) : 0, 1);
  }
  return smoothstep(0.15, 0.85, votes.x / votes.y);
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const vec2 uv = center_uv(pixel, frame.size);
  const vec3 real = storable(textureSize(photo, 0) == frame.size ? texelFetch(photo, pixel, 0).rgb : textureLod(photo, uv, 0).rgb);
  const vec3 light = remaining_light(pixel);
  vec4 drawn = texelFetch(character, pixel, 0);
  if (drawn.a > 0 && composite.depth_strength > 0) {
    drawn *= 1 - composite.depth_strength * hidden_share(uv, real, nearest_depth(pixel));
  }
  imageStore(result, pixel, vec4(storable(drawn.rgb + (1 - drawn.a) * light * real), 1));
  imageStore(shadow, pixel, vec4(light, 1));
  imageStore(matte, pixel, vec4(drawn.a));
}
