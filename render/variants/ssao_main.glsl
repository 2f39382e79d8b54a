// Runs one of the two stages of ssao.comp, or of a variant of it. TP_RATE is defined only for the latter.
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const bool kBlurs = false;

layout(binding = 3, r32f) uniform writeonly image2D ao_image;

#ifdef TP_RATE
#include "render/variants/band.glsl"
#else
#define TP_RATE 1
#define tp_in_band(pixel, depth) true
#define tp_finite_or(value, fallback) value
#endif
#define TP_VALUES 1
#define TpContext int

struct TpGuide {
  bool wanted;
  vec3 position, normal;
};

TpGuide tp_guide(int unused, ivec2 pixel) {
  const ivec2 inside = min(pixel, frame.size - 1);
  const float depth = texelFetch(depth_image, inside, 0).r;
  return TpGuide(inside == pixel && tp_in_band(pixel, depth), position_at(inside, depth) * sign(depth),
                 texelFetch(face_image, inside, 0).xyz);
}

// They face one way, and lie in one plane.
bool tp_alike(TpGuide a, TpGuide b) {
  const vec3 turn = a.normal - b.normal, step = a.position - b.position;
  return dot(turn, turn) < 0.3 && square(dot(step, a.normal)) <= 0.25 * dot(step, step);
}

void tp_fill(int unused, ivec2 pixel, vec4 values[1]) { imageStore(ao_image, pixel, values[0]); }

void tp_shade(int unused, ivec2 pixel, inout vec4 values[1]) {
  const float depth = texelFetch(depth_image, pixel, 0).r;
  float open = 1;
  if (depth > 0) open = kBlurs ? blurred_occlusion(pixel, depth) : ambient_occlusion(pixel, depth);
  values[0] = vec4(tp_finite_or(vec4(open), vec4(1)).x, 0, 0, 0);
  tp_fill(unused, pixel, values);
}

#include "render/variants/screen_main.glsl"
