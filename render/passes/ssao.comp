#version 460
// Cosine-weighted ambient occlusion from the horizons in the depth image, after Jimenez and others, "Practical
// Realtime Strategies for Accurate Indirect Occlusion" (2016). The slices repeat every 4x4 pixels, for the blur.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/scene.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D depth_image;
layout(binding = 1) uniform sampler2D face_image;
layout(binding = 2, r32f) uniform writeonly image2D ao_image;

const int kSlices = 3, kSteps = 6;

// The cosine between the view and the highest horizon that lies along `reach`, in pixels; `open` if there is none.
float horizon(ivec2 pixel, vec3 position, vec3 n, vec3 v, vec2 reach, float phase, float open) {
  float highest = open;
  [[dont_unroll]] for (int i = 0; i < kSteps; ++i) {
    const vec2 offset = normalize(reach) + reach * pow((i + phase) / kSteps, 1.5);
    const ivec2 other = pixel + ivec2(round(offset));
    if (any(lessThan(other, ivec2(0))) || any(greaterThanEqual(other, frame.size))) break;
    const float depth = texelFetch(depth_image, other, 0).r;
    const vec3 step = (position_at(other, depth) - position) / frame.ao_radius;
    const float distance = length(step);
    if (depth <= 0 || dot(step, n) <= 0.03 * distance) continue;
    highest = max(highest, mix(dot(step, v) / distance, open, smoothstep(1, 1.25, distance)));
  }
  return highest;
}

// The cosine-weighted visibility between the view and a horizon, in a slice where the normal is at angle `tilt`.
float arc(float horizon, float tilt) { return cos(tilt) + 2 * horizon * sin(tilt) - cos(2 * horizon - tilt); }

float ambient_occlusion(ivec2 pixel, float depth) {
  const vec3 position = position_at(pixel, depth), v = -normalize(pixel_ray(pixel).direction);
  const vec3 n = normalize(texelFetch(face_image, pixel, 0).xyz);
  const vec3 right = position_at(pixel + ivec2(16, 0), depth) - position;
  const vec3 down = position_at(pixel + ivec2(0, 16), depth) - position;
  const float radius = clamp(16 * frame.ao_radius / length(down), 1, frame.size.y);
  const int cell = (pixel.x & 3) * 4 + (pixel.y & 3);
  const float shift = frame.averaged ? gradient_noise(ivec2(0), frame.noise_index) : 0;

  float seen = 0, whole = 0;
  [[dont_unroll]] for (int slice = 0; slice < kSlices; ++slice) {
    const float angle = (slice + (cell + shift) / 16) * kPi / kSlices;
    const vec2 along = vec2(cos(angle), sin(angle));
    const vec3 axis = unit_or(cross(right * along.x + down * along.y, v), vec3(0));
    const vec2 normal = vec2(dot(n, cross(v, axis)), max(dot(n, v), 1e-4));
    const float tilt = atan(normal.x, normal.y), phase = fract((cell * kSlices + slice) * 0.618034 + shift);
    const float ahead = acos(min(horizon(pixel, position, n, v, along * radius, phase, -sin(tilt)), 1));
    const float behind = acos(min(horizon(pixel, position, n, v, -along * radius, phase, sin(tilt)), 1));
    seen += length(normal) * (arc(ahead, tilt) + arc(-behind, tilt));
    whole += length(normal) * (arc(tilt + kPi / 2, tilt) + arc(tilt - kPi / 2, tilt));
  }
  return saturate(seen / whole);
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const float depth = texelFetch(depth_image, pixel, 0).r;
  imageStore(ao_image, pixel, vec4(depth > 0 ? ambient_occlusion(pixel, depth) : 1));
}
