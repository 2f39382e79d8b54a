#version 460
// Cuts a masked material's holes in the shadow map.
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"

void main() {
  if (base_color().a < material.alpha_cutoff) discard;
}
