// What a material function's and an SSAO variant's entry points share: the distances that one dispatch shades, and
// the count of NaNs. screen_shaders.cpp has the same block.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(buffer_reference, buffer_reference_align = 4) buffer TpWords { uint at[]; };
layout(push_constant) uniform TpBand {
  vec3 eye;
  float from, to;
  uvec2 materials;    // a word for each, which is 1 if the function applies
  uvec2 fault_count;  // may be null
}
tp_band;

// The edges are dithered, so that one variant fades into the next.
bool tp_in_band(ivec2 pixel, float depth) {
  const float dither = float(((pixel.x ^ pixel.y) & 1) * 2 + (pixel.y & 1)) / 3;
  const float dithered = depth * (1 - 0.15 * dither);
  return dithered >= tp_band.from && dithered < tp_band.to;
}

// `fallback` in place of a value that is not finite. Bits are tested, since a driver may assume that there is no NaN.
vec4 tp_finite_or(vec4 value, vec4 fallback) {
  if (all(lessThan(floatBitsToUint(value) & 0x7fffffffu, uvec4(0x7f800000u)))) return value;
  if (tp_band.fault_count != uvec2(0)) atomicAdd(TpWords(tp_band.fault_count).at[0], 1);
  return fallback;
}
