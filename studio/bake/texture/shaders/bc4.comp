#version 460
// Encodes red as BC4, or red and green as BC5.
#extension GL_GOOGLE_include_directive : require

float step_weight(float index, float steps) { return index / steps; }
#include "line_fit.glsl"

layout(constant_id = 0) const uint kChannels = 1;

void main() {
  load_block();
  [[dont_unroll]] for (uint channel = 0; channel < kChannels; ++channel) {
    const Line line = fit_line(kAllTexels, LineFormat(vec4(8, 0, 0, 0), 0, 7), 4);
    // The greater end comes first, or there would be only five steps.
    put_bits(max(line.ends.x, line.ends.y), 8);
    put_bits(min(line.ends.x, line.ends.y), 8);
    [[dont_unroll]] for (uint i = 0; i < 16; ++i) {
      const uint index = line.ends.x >= line.ends.y ? index_of(line.indices, i) : 7 - index_of(line.indices, i);
      put_bits(index == 0 ? 0 : index == 7 ? 1 : index + 1, 3);
    }
    for (uint i = 0; i < 16; ++i) texels[i].r = texels[i].g;
  }
  store_block(2 * kChannels);
}
