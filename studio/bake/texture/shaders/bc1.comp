#version 460
// Encodes opaque BC1.
#extension GL_GOOGLE_include_directive : require

float step_weight(float index, float steps) { return index / steps; }
#include "line_fit.glsl"

void main() {
  load_block();
  const Line line = fit_line(kAllTexels, LineFormat(vec4(5, 6, 5, 0), 0, 3), 6);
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
