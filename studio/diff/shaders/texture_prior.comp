// Starts a step's gradients with the prior: texels change little, and those of a block change together. Many are seen
// in few views, and would otherwise learn those views' noise.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "texture_problem.glsl"

layout(local_size_x = 64) in;

// Against the losses of all the views together.
const float kSmoothWeight = 30, kAnchorWeight = 2;
// A change of colour shows far more than an equal one of a normal.
const float kColorStiffness = 16;

uint slot_of(uint item, int texel) {
  const uint block = item / kTexelParameters, across = size.x / 4;
  const uvec2 place = 4 * uvec2(block % across, block / across) + uvec2(texel % 4, texel / 4);
  return (place.y * size.x + place.x) * kTexelParameters + item % kTexelParameters;
}

float change_at(uint slot) { return Floats(texels).at[slot] - start.at[slot]; }

void main() {
  FOR_EACH(item, size.x * size.y / 16 * kTexelParameters) {
    float mean = 0;
    for (int texel = 0; texel < 16; ++texel) mean += change_at(slot_of(item, texel)) / 16;
    const float stiffness = (item % kTexelParameters < 3 ? kColorStiffness : 1) * batch / view_count;
    for (int texel = 0; texel < 16; ++texel) {
      const uint slot = slot_of(item, texel);
      const float gradient = kSmoothWeight * (change_at(slot) - mean) + kAnchorWeight * change_at(slot);
      gradients.at[slot] = int64_t(stiffness * gradient * kSumUnit);
    }
  }
}
