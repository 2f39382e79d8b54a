#version 460
// Encodes opaque BC1.
#extension GL_GOOGLE_include_directive : require

float step_weight(float index, float steps) { return index / steps; }
#include "line_fit.glsl"

const vec4 kBits = vec4(5, 6, 5, 0);

// All texels take the second step, and each channel the ends that put it nearest their mean. A line would miss a flat
// colour by up to half a code, and the eye sees such a tint over a wide area.
Line fit_flat() {
  const Moments moments = moments_of(kAllTexels);
  const vec4 mean = moments.sum / 16, top = round(exp2(kBits)) - 1;
  vec4 from = vec4(0), to = vec4(0), miss = vec4(kNoFit);
  for (int offset = -1; offset <= 1; ++offset) {
    const vec4 near = clamp(round(mean * top / 255) + offset, vec4(0), top);
    const vec4 far = clamp(round((3 * mean - 2 * widen(near, kBits)) * top / 255), vec4(0), top);
    const vec4 own = abs(round((2 * widen(near, kBits) + widen(far, kBits)) / 3) - mean);
    const bvec4 better = lessThan(own, miss);
    from = mix(from, near, better);
    to = mix(to, far, better);
    miss = min(miss, own);
  }
  const mat4 scatter = scatter_of(moments);
  return Line(uvec2(packUnorm4x8(from / 255), packUnorm4x8(to / 255)), uvec2(0x11111111),
              scatter[0][0] + scatter[1][1] + scatter[2][2] + 16 * dot(miss.rgb, miss.rgb));
}

void main() {
  load_block();
  Line line = fit_line(kAllTexels, LineFormat(kBits, 0, 3), 6);
  const Line even = fit_flat();
  if (even.error < line.error) line = even;
  const uvec2 ends = (line.ends & 31u) << 11 | (line.ends >> 8 & 63u) << 5 | line.ends >> 16;
  // The greater end comes first, or the last step would be clear.
  put_bits(max(ends.x, ends.y), 16);
  put_bits(min(ends.x, ends.y), 16);
  [[dont_unroll]] for (uint i = 0; i < 16; ++i) {
    const uint index = ends.x >= ends.y ? index_of(line.indices, i) : 3 - index_of(line.indices, i);
    put_bits(index == 0 ? 0 : index == 3 ? 1 : index + 1, 2);
  }
  store_block(2);
}
