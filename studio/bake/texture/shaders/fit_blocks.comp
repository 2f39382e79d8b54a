#version 460
// Runs the network forwards and backwards on a batch of blocks, no two of which share a cell.
#extension GL_GOOGLE_include_directive : require
#include "fit.glsl"

layout(local_size_x = 64) in;

// An error in colour shows more than the same error in a normal or a factor.
const float kColorWeight = 3;

// Threads past the end repeat the last block, and store nothing.
uint thread = gl_GlobalInvocationID.x;
uint record = (first_block + min(thread, block_count - 1)) * (2 + kOutputQuads);

vec4 hidden[kHiddenQuads], hidden_gradients[kHiddenQuads];
vec4 outputs[kOutputQuads];  // and then their gradients

// Vector `first`, and those below it in the next three rows. `inputs * tile` gives four outputs.
mat4 weight_tile(uint first, uint row_length) {
  return mat4(weights.at[first], weights.at[first + row_length], weights.at[first + 2 * row_length],
              weights.at[first + 3 * row_length]);
}

mat4 hidden_tile(uint quad, uint column) { return weight_tile(4 * quad * kHiddenRow + column, kHiddenRow); }

mat4 output_tile(uint quad, uint column) {
  return weight_tile(kOutputWeights + 4 * quad * kOutputRow + column, kOutputRow);
}

void keep(uint plane, vec4 value) {
  if (thread < traced_count) trace.at[plane * traced_count + thread] = value;
}

void add_to_outputs(uint column, vec4 x) {
  keep(column, x);
  [[unroll]] for (uint o = 0; o < kOutputQuads; ++o) outputs[o] += x * output_tile(o, column);
}

vec4 gradient_from_outputs(uint column) {
  vec4 gradient = vec4(0);
  [[unroll]] for (uint o = 0; o < kOutputQuads; ++o) gradient += output_tile(o, column) * outputs[o];
  return gradient;
}

void forward(uvec4 first) {
  [[unroll]] for (uint j = 0; j < kHiddenQuads; ++j) hidden[j] = vec4(0);
  [[unroll]] for (uint o = 0; o < kOutputQuads; ++o) outputs[o] = vec4(0);
  [[dont_unroll]] for (uint i = 0; i <= kLatents; ++i) {
    const uvec4 at = first + min(i, kLatents - 1);
    const vec4 x = vec4(latents.at[at.x], latents.at[at.y], latents.at[at.z], latents.at[at.w]);
    const vec4 given = i < kLatents ? x : vec4(1, 0, 0, 0);  // the last is for the bias
    [[unroll]] for (uint j = 0; j < kHiddenQuads; ++j) hidden[j] += given * hidden_tile(j, i);
    add_to_outputs(i < kLatents ? i : kOutputRow - 1, given);
  }
  [[dont_unroll]] for (uint j = 0; j < kHiddenQuads; ++j) add_to_outputs(kLatents + j, max(hidden[j], 0));
}

// Texels are clamped, so going past a target of 0 or 1 costs nothing.
void compare() {
  [[unroll]] for (uint o = 0; o < kOutputQuads; ++o) {
    const vec4 target = unpackUnorm4x8(blocks.at[record + 2 + o]);
    vec4 miss = outputs[o] - target * kTexelScale;
    miss = mix(miss, max(miss, 0), lessThan(target, vec4(0.002)));
    miss = mix(miss, min(miss, 0), greaterThan(target, vec4(0.998)));
    const bvec4 color = lessThan((4 * o + uvec4(0, 1, 2, 3)) % kChannels, uvec4(kColorChannels));
    outputs[o] = mix(miss, miss * kColorWeight, color);
    keep(kOutputRow + kHiddenQuads + o, outputs[o]);
  }
}

void backward(uvec4 first) {
  [[dont_unroll]] for (uint j = 0; j < kHiddenQuads; ++j) {
    hidden_gradients[j] = gradient_from_outputs(kLatents + j) * vec4(greaterThan(hidden[j], vec4(0)));
    keep(kOutputRow + j, hidden_gradients[j]);
  }
  [[dont_unroll]] for (uint i = 0; i < kLatents; ++i) {
    vec4 gradient = gradient_from_outputs(i);
    [[unroll]] for (uint j = 0; j < kHiddenQuads; ++j) gradient += hidden_tile(j, i) * hidden_gradients[j];
    if (thread < block_count) {
      for (uint cell = 0; cell < 4; ++cell) latent_gradients.at[first[cell] + i] += gradient[cell];
    }
  }
}

void main() {
  const uint columns = blocks.at[record + 1];
  const uvec4 first = (blocks.at[record] + uvec4(0, 1, columns, columns + 1)) * kLatents;
  forward(first);
  compare();
  backward(first);
}
