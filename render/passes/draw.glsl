// What the shaders of a draw share: its view, and the instances that it draws. draw.cpp has the same structs.
#ifndef DRAW_GLSL
#define DRAW_GLSL
#include "render/passes/scene.glsl"

struct Drawn {
  uint instance;
  vec2 share;  // of the dither's values
  float sink;
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer DrawnList { Drawn at[]; };

layout(push_constant, scalar) uniform View {
  mat4 clip_from_relative;
  vec4 source;  // where it is seen from: a point, or a direction if w is 0
  DrawnList drawn;
};

// A point that sinks away from the source stays on the same pixel.
vec4 clip_position(vec3 position, float sink) {
  if (sink != 0) position -= unit_or(source.xyz - position * source.w, vec3(0)) * sink;
  return clip_from_relative * vec4(position, 1);
}

// From 0 up to 1. It stands still unless it will be averaged, and each `pattern` is unlike the others.
float dither(ivec2 pixel, int pattern) {
  return gradient_noise(pixel.yx * ivec2(pattern, 1), frame.averaged ? frame.noise_index * pattern : 0);
}

bool is_in_share(vec2 share, ivec2 pixel) { return dither(pixel, 1) >= share.x && dither(pixel, 1) < share.y; }

#endif
