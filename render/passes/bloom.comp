#version 460
// One step of bloom's pyramid, down or up: blurs another level with a tent, and mixes it into this one. No light is
// added or lost.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D other_level;
layout(binding = 1) uniform sampler2D this_level;
layout(binding = 2, rgba16f) uniform writeonly image2D result_image;

layout(push_constant) uniform Mix { float share; };

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(result_image);
  if (any(greaterThanEqual(pixel, size))) return;
  const vec2 uv = center_uv(pixel, size), texel = 1 / vec2(textureSize(other_level, 0));
  vec3 blurred = vec3(0);
  for (int i = 0; i < 9; ++i) {
    const vec2 offset = vec2(i % 3, i / 3) - 1, weight = (2 - abs(offset)) / 4;
    blurred += weight.x * weight.y * storable(textureLod(other_level, uv + offset * texel, 0).rgb);
  }
  const vec4 own = textureLod(this_level, uv, 0);
  imageStore(result_image, pixel, vec4(mix(storable(own.rgb), blurred, share), own.a));
}
