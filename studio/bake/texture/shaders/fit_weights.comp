#version 460
// Each group sums the gradient of 4x4 weights over the traced blocks, and steps them.
#extension GL_GOOGLE_include_directive : require
#include "fit.glsl"

const uint kThreads = 64;
layout(local_size_x = kThreads) in;

shared mat4 sums[kThreads];

void main() {
  const uint column = gl_WorkGroupID.x, quad = gl_WorkGroupID.y, thread = gl_LocalInvocationID.x;
  const bool hidden = quad < kHiddenQuads;
  if (hidden && column >= kHiddenRow) return;
  const uint inputs = (hidden && column == kLatents ? kOutputRow - 1 : column) * traced_count;
  const uint gradients = (kOutputRow + quad) * traced_count;
  mat4 sum = mat4(0);
  for (uint i = thread; i < traced_count; i += kThreads) {
    sum += outerProduct(trace.at[inputs + i], trace.at[gradients + i]);
  }
  sums[thread] = sum;
  barrier();
  if (thread >= 4) return;

  vec4 gradient = vec4(0);
  [[dont_unroll]] for (uint i = 0; i < kThreads; ++i) gradient += sums[i][thread] / traced_count;
  const uint row = 4 * quad + thread;
  const uint at = column + (hidden ? row * kHiddenRow : kOutputWeights + (row - 4 * kHiddenQuads) * kOutputRow);
  vec4 mean = weight_moments.at[2 * at], square = weight_moments.at[2 * at + 1], direction;
  for (int c = 0; c < 4; ++c) direction[c] = adam(gradient[c], mean[c], square[c]);
  weights.at[at] -= rate * direction;
  weight_moments.at[2 * at] = mean;
  weight_moments.at[2 * at + 1] = square;
}
