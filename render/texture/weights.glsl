// The weights of a neural texture's network, as the rows of neural_texture.h, each padded to whole vectors.
#ifndef WEIGHTS_GLSL
#define WEIGHTS_GLSL
#extension GL_EXT_buffer_reference : require

const uint kHiddenQuads = 8;
const vec4 kBiasInput = vec4(1, 0, 0, 0);

layout(buffer_reference, std430) readonly buffer Weights { vec4 at[]; };

// Vector `first`, and those below it in the next three rows. `inputs * tile` gives four outputs.
mat4 weight_tile(Weights weights, uint first, uint row_length) {
  return mat4(weights.at[first], weights.at[first + row_length], weights.at[first + 2 * row_length],
              weights.at[first + 3 * row_length]);
}

#endif
