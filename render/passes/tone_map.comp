#version 460
// Exposes radiance, and brings it into 0..1, still linear.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/common.glsl"
#include "render/passes/neutral.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D radiance_image;
layout(binding = 1) uniform sampler2D stops_image;
layout(binding = 2, rgba16f) uniform writeonly image2D color_image;

const uint kReinhard = 1, kAces = 2, kAgx = 3, kNeutral = 4;

layout(push_constant) uniform Choice {
  float stops;
  uint tone_mapper;
};

// Stephen Hill's fit of the ACES 1 reference and sRGB output transforms. The matrices are written by rows.
vec3 aces(vec3 color) {
  const vec3 x = color * mat3(0.59719, 0.35458, 0.04823, 0.07600, 0.90834, 0.01566, 0.02840, 0.13383, 0.83777);
  const vec3 y = (x * (x + 0.0245786) - 0.000090537) / (x * (0.983729 * x + 0.4329510) + 0.238081);
  return y * mat3(1.60475, -0.53108, -0.07367, -0.10208, 1.10813, -0.00605, -0.00327, -0.07276, 1.07602);
}

// Troy Sobotka's AgX, with Benjamin Wrensch's polynomial for its sigmoid.
vec3 agx(vec3 color) {
  const mat3 inset = mat3(0.842479, 0.042328, 0.042376, 0.078434, 0.878469, 0.078434, 0.079224, 0.079166, 0.879143);
  const vec3 x = clamp((log2(max(inset * color, 1e-10) / 0.18) + 10) / 16.5, 0, 1);
  const vec3 y = ((((((15.5 * x - 40.14) * x + 31.96) * x - 6.868) * x + 0.4298) * x + 0.1191) * x) - 0.00232;
  return pow(max(inverse(inset) * y, 1e-10), vec3(2.2));
}

vec3 tone_map(vec3 color) {
  switch (tone_mapper) {
    case kReinhard: return color / (1 + color);
    case kAces: return clamp(aces(color), 0, 1);
    case kAgx: return min(agx(color), 1);
    case kNeutral: return neutral(color);
  }
  return color;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, imageSize(color_image)))) return;
  const vec4 radiance = texelFetch(radiance_image, pixel, 0);
  const float exposure = exp2(stops + texelFetch(stops_image, ivec2(0), 0).r);
  imageStore(color_image, pixel, vec4(tone_map(storable(radiance.rgb * exposure)), radiance.a));
}
