// The slope of the loss, which grows with the gap's size to the power 0.7, as FLIP does.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "outline_problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

// The gaps below which the loss is rounded off, and how much the sharp picture counts beside the blurred one.
const float kBlurredKnee = 0.01, kSharpKnee = 0.1, kSharpWeight = 0.05;

float slope_of(float gap, float knee) { return gap * pow(gap * gap + knee * knee, -0.65); }

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  float blurred = 0;
  [[unroll]] for (int tap = 0; tap < kBlurTaps; ++tap) {
    blurred += blur_weight(blur_offset(tap)) * gaps.at[pixel_index(pixel + blur_offset(tap))];
  }
  const uint index = pixel_index(pixel);
  slopes.at[index] = vec2(slope_of(blurred, kBlurredKnee), kSharpWeight * slope_of(gaps.at[index], kSharpKnee));
}
