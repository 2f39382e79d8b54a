// The slope of the loss, which is a smooth form of FLIP's colour term.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "texture_problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

const float kStep = 5e-5;  // of the central differences
// The distance below which the loss is rounded off, and how much the sharp picture counts beside the blurred one.
const float kKnee = 0.3, kSharpWeight = 0.1;

vec3 perceived(vec3 color) {
  const vec3 xyz = color * mat3(0.4339, 0.3762, 0.1899, 0.2126, 0.7152, 0.0722, 0.0178, 0.1095, 0.8728);
  const vec3 f = mix(xyz * 7.787 + 4.0 / 29, pow(max(xyz, 1e-6), vec3(1.0 / 3)), greaterThan(xyz, vec3(0.008856)));
  const float lightness = 116 * f.y - 16;
  return lightness * vec3(1, 5 * (f.x - f.y), 2 * (f.y - f.z));
}

float loss(vec3 wanted, vec3 color) {
  const vec3 gap = perceived(color) - wanted;
  return pow(length(vec2(gap.x, kKnee)) + length(vec3(gap.yz, kKnee)), 0.7);
}

vec3 slope_of(mat2x3 pair) {
  const vec3 wanted = perceived(pair[0]);
  vec3 slope;
  [[unroll]] for (int i = 0; i < 3; ++i) {
    slope[i] = (loss(wanted, pair[1] + mat3(kStep)[i]) - loss(wanted, pair[1] - mat3(kStep)[i])) / (2 * kStep);
  }
  return slope;
}

mat2x3 displayed_at(ivec2 pixel) { return mat2x3(shown.at[in_batch(clamp(pixel, 0, side - 1))]); }

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (!in_view(pixel) || samples_of(pixel) == 0) return;
  mat2x3 blurred = mat2x3(0);
  [[dont_unroll]] for (int tap = 0; tap < kBlurTaps; ++tap) {
    blurred += blur_weight(blur_offset(tap)) * displayed_at(pixel + blur_offset(tap));
  }
  slopes.at[in_batch(pixel)] = mat2x3(slope_of(blurred), kSharpWeight * slope_of(displayed_at(pixel)));
}
