// From the loss's slopes, through the blur, the tone mapper and the shading, to the texels.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "texture_problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

// One that is not finite, or that is a glint's, is left out.
void add(uint slot, float value) {
  if (abs(value) < 1e4) atomicAdd(gradients.at[slot], int64_t(value * kSumUnit));
}

vec3 radiance_slope(ivec2 pixel) {
  const float kStep = 1e-3;
  vec3 g = slopes.at[in_batch(pixel)][1];
  [[dont_unroll]] for (int tap = 0; tap < kBlurTaps; ++tap) {
    const ivec2 other = pixel + blur_offset(tap);
    if (in_view(other)) g += blur_weight(blur_offset(tap)) * slopes.at[in_batch(other)][0];
  }
  const vec3 at = max(shown.at[in_batch(pixel)][2], kStep);
  mat3 change;
  [[unroll]] for (int i = 0; i < 3; ++i) change[i] = displayed(at + mat3(kStep)[i]) - displayed(at - mat3(kStep)[i]);
  return g * change / (2 * kStep);
}

void add_sample(CapturedSample point, vec3 g_radiance) {
  const Shaded s = shade(point);
  Surface g;
  Light unused;
  radiance_backward(s.surface, s.light, s.finish, s.terms, g_radiance * point.weight, g, unused);
  const vec3 g_mapped = normalize_backward(s.frame * s.mapped, g.normal) * s.frame;
  const vec2 g_normal = g_mapped.xy - g_mapped.z * s.mapped.xy / s.mapped.z;
  [[dont_unroll]] for (int corner = 0; corner < 4; ++corner) {
    uint index;
    const float weight = corner_of(point.uv, corner, index);
    const vec3 g_root = 2 * texels.at[index].root_color * g.albedo;
    const float values[] = {g_root.r, g_root.g, g_root.b, g_normal.x, g_normal.y, g.roughness, g.metalness};
    [[unroll]] for (int i = 0; i < kTexelParameters; ++i) add(index * kTexelParameters + i, weight * values[i]);
  }
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (!in_view(pixel)) return;
  const uint samples = samples_of(pixel);
  if (sample_count(samples) == 0) return;
  const vec3 g = radiance_slope(pixel);
  [[dont_unroll]] for (uint i = 0; i < sample_count(samples); ++i) {
    add_sample(VIEW.samples.at[first_sample(samples) + i], g);
  }
}
