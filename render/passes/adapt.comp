#version 460
// Fits an image to a user's pass. Compress brings exposed radiance into 0..1 and keeps its hue; Expand undoes that.
// The curve is Reinhard's over a logarithm, so that half precision can still tell very bright values apart.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

const uint kCompress = 0, kExpand = 1, kRedToGrey = 2;
layout(constant_id = 0) const uint kJob = kCompress;

layout(binding = 0) uniform sampler2D source_image;
layout(binding = 1) uniform sampler2D stops_image;
layout(binding = 2) uniform sampler2D compressed_image;  // that the network was given
layout(binding = 3, rgba32f) uniform writeonly image2D result_image;

layout(push_constant) uniform Exposure { float stops; };

// Near 0 the logarithm and the exponential would cancel.
float compress(float light) {
  const float logarithm = light < 0.01 ? light * (1 - light / 2) : log(1 + light);
  return logarithm / (1 + logarithm);
}

float expand(float code) {
  const float logarithm = code / (1 - code);
  return logarithm < 0.01 ? logarithm * (1 + logarithm / 2) : exp(logarithm) - 1;
}

// The curve is so flat near 1 that a network's slightest overshoot would be a firefly. So a result may be no brighter
// than two stops over white, or than twice the brightest input nearby.
float ceiling(vec2 uv) {
  const vec2 texel = 1 / vec2(textureSize(compressed_image, 0));
  float top = 0;
  for (int i = 0; i < 9; ++i) {
    top = max(top, peak(textureLod(compressed_image, uv + (vec2(i % 3, i / 3) - 1) * texel, 0).rgb));
  }
  return compress(max(2 * expand(top), 4));
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(result_image);
  if (any(greaterThanEqual(pixel, size))) return;
  const vec4 source = texelFetch(source_image, pixel, 0);
  const float exposure = exp2(stops + texelFetch(stops_image, ivec2(0), 0).r);
  const float top = max(peak(storable(source.rgb)), 1e-20);
  const vec3 hue = storable(source.rgb) / top;
  vec3 result = source.rrr;
  if (kJob == kCompress) result = hue * compress(top * exposure);
  if (kJob == kExpand) result = hue * expand(min(top, ceiling(center_uv(pixel, size)))) / exposure;
  imageStore(result_image, pixel, vec4(result, source.a));
}
