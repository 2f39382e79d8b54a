#version 460
// Temporal anti-aliasing: blends the sample into the reprojected history, which is first clamped to the colours round
// the pixel (Karis, "High Quality Temporal Supersampling", 2014).
#extension GL_GOOGLE_include_directive : require
#include "render/passes/scene.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D sample_image;
layout(binding = 1) uniform sampler2D history_image;
layout(binding = 2) uniform sampler2D motion_image;
layout(binding = 3) uniform sampler2D depth_image;
layout(binding = 4, rgba16f) uniform writeonly image2D result_image;

layout(push_constant) uniform Blend { float sample_share; };

vec4 to_ycocg(vec4 c) {
  return vec4(dot(c.rgb, vec3(0.25, 0.5, 0.25)), (c.r - c.b) / 2, c.g / 2 - (c.r + c.b) / 4, c.a);
}

vec4 from_ycocg(vec4 c) { return vec4(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z, c.a); }

// Catmull-Rom, in nine bilinear taps. Bilinear alone would blur a little more in every frame.
vec4 read_history(vec2 place) {
  const vec2 base = floor(place - 0.5) + 0.5, t = place - base;
  const vec2 first = -t * (1 - t) * (1 - t) / 2, last = -t * t * (1 - t) / 2;
  const vec2 third = t * (0.5 + t * (2 - 1.5 * t)), middle = 1 - first - last;
  const mat3x2 weights = mat3x2(first, middle, last), places = mat3x2(base - 1, base + third / middle, base + 2);
  vec4 sum = vec4(0);
  for (int i = 0; i < 9; ++i) {
    const vec2 uv = vec2(places[i % 3].x, places[i / 3].y) / vec2(frame.size);
    sum += weights[i % 3].x * weights[i / 3].y * textureLod(history_image, uv, 0);
  }
  return sum;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;

  // An edge moves with the nearer surface.
  const vec4 current = to_ycocg(texelFetch(sample_image, pixel, 0));
  vec4 low = current, high = current;
  ivec2 nearest = pixel;
  float least_depth = 1e38;
  for (int i = 0; i < 9; ++i) {
    const ivec2 other = clamp(pixel + ivec2(i % 3, i / 3) - 1, ivec2(0), frame.size - 1);
    const vec4 value = to_ycocg(texelFetch(sample_image, other, 0));
    low = min(low, value);
    high = max(high, value);
    const float depth = textureLod(depth_image, center_uv(other, frame.size), 0).r;
    if (depth <= 0 || depth >= least_depth) continue;
    least_depth = depth;
    nearest = other;
  }
  const vec2 motion = textureLod(motion_image, center_uv(nearest, frame.size), 0).xy;
  const vec2 place = vec2(pixel) + 0.5 + motion;

  vec4 result = current;
  if (sample_share < 1 && place == clamp(place, vec2(0), vec2(frame.size))) {
    const vec4 history = clamp(to_ycocg(read_history(place)), low, high);
    // History that moves is resampled and so wears out sooner. Bright samples count for less, or they would flicker.
    const float share = max(sample_share, 0.2 * saturate(length(motion) / 2));
    const vec2 weights = vec2(share, 1 - share) / (1 + max(vec2(current.x, history.x) - 1, 0));
    result = (current * weights.x + history * weights.y) / (weights.x + weights.y);
  }
  result = from_ycocg(result);
  imageStore(result_image, pixel, vec4(storable(result.rgb), result.a));
}
