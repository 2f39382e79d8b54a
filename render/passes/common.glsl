// Small functions that many shaders use.
#ifndef COMMON_GLSL
#define COMMON_GLSL
// Loops over taps are marked [[dont_unroll]]: a software driver takes seconds to compile them unrolled.
#extension GL_EXT_control_flow_attributes : require

const float kPi = 3.14159265;
const float kGoldenAngle = 2.39996323;
const float kLargestHalf = 65504;

float saturate(float x) { return clamp(x, 0, 1); }
float square(float x) { return x * x; }
float peak(vec3 v) { return max(v.x, max(v.y, v.z)); }
float luminance(vec3 color) { return dot(color, vec3(0.2126, 0.7152, 0.0722)); }

// Fits an image of halves. NaN becomes 0.
vec3 storable(vec3 color) { return clamp(mix(color, vec3(0), isnan(color)), 0, kLargestHalf); }

// Also catches NaN, and does not underflow in a tiny scene.
vec3 unit_or(vec3 v, vec3 fallback) {
  const float largest = peak(abs(v));
  return largest > 1e-30 && largest < 1e30 ? normalize(v / largest) : fallback;
}

// The inverse transpose but for its scale, which a flattened node also has.
mat3 normal_matrix(mat3 m) {
  const mat3 cofactors = mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
  return dot(m[0], cofactors[0]) < 0 ? -cofactors : cofactors;
}

// Jimenez's interleaved gradient noise, 0 to 1, stepped along the golden ratio for each index.
float gradient_noise(ivec2 pixel, uint index) {
  const float step = float((index * 2654435769u) >> 8) / 16777216;
  return fract(52.9829189 * fract(dot(vec2(pixel), vec2(0.06711056, 0.00583715))) + step);
}

vec2 center_uv(ivec2 pixel, ivec2 size) { return (vec2(pixel) + 0.5) / vec2(size); }

#endif
