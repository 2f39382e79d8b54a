#version 460
// Cosine-weighted ambient occlusion from the horizons in the depth image, after Jimenez and others, "Practical
// Realtime Strategies for Accurate Indirect Occlusion" (2016). The slices repeat every 4x4 pixels, for the blur.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/scene.glsl"

layout(binding = 0) uniform sampler2D depth_image;
layout(binding = 1) uniform sampler2D face_image;
layout(binding = 2) uniform sampler2D noisy_image;  // what ambient_occlusion gave

const int kSlices = 3, kSteps = 6;

// At a lower shading rate the pattern is of the pixels that are shaded: a lattice of 8x8 points in each tile.
#ifdef SHADING_RATE
const int kTile = 7 * SHADING_RATE + 1;
ivec2 lattice_point(ivec2 pixel) { return pixel / kTile * 8 + pixel % kTile / SHADING_RATE; }
ivec2 lattice_pixel(ivec2 point) { return (point >> 3) * kTile + (point & 7) * SHADING_RATE; }
#else
ivec2 lattice_point(ivec2 pixel) { return pixel; }
ivec2 lattice_pixel(ivec2 point) { return point; }
#endif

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
  const ivec2 place = lattice_point(pixel) & 3;
  const int cell = place.x * 4 + place.y;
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

// Averages the 4x4 pattern away, over the neighbours that lie near the pixel's plane and face its way.
float blurred_occlusion(ivec2 pixel, float depth) {
  const vec3 position = position_at(pixel, depth), n = texelFetch(face_image, pixel, 0).xyz;
  const float tolerance = 4 * distance(position_at(pixel + ivec2(0, 1), depth), position);
  const ivec2 point = lattice_point(pixel), beside = pixel - lattice_pixel(point);
  vec2 sum = 1e-4 * vec2(texelFetch(noisy_image, pixel, 0).r, 1);
  [[dont_unroll]] for (int i = 0; i < 25; ++i) {
    const ivec2 offset = ivec2(i % 5, i / 5) - 2;
    const ivec2 other = clamp(lattice_pixel(point + offset) + beside, ivec2(0), frame.size - 1);
    const float gap = abs(dot(position_at(other, texelFetch(depth_image, other, 0).r) - position, n));
    const float facing = square(saturate(dot(texelFetch(face_image, other, 0).xyz, n)));
    const vec2 share = min(2.5 - abs(vec2(offset)), 1);  // the outer rows hold the same cell, and count half each
    sum += share.x * share.y * facing * saturate(1 - gap / tolerance) * vec2(texelFetch(noisy_image, other, 0).r, 1);
  }
  return sum.x / sum.y;
}

#include "render/variants/ssao_main.glsl"
