#version 460
// Cuts a material's holes in a shadow map.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/cutout.glsl"

void main() {
  if (is_hole(0.5, false) || is_faded()) discard;
}
