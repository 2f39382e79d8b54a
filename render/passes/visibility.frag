#version 460
// Notes which triangle is nearest. All the rest is left to compute shaders.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/cutout.glsl"

layout(constant_id = 0) const bool kCutout = false;

layout(location = 0) out uvec2 visibility;

void main() {
  visibility = uvec2(instance + 1, gl_PrimitiveID);
  if (kCutout) {
    if (is_hole(kSolidAlpha, true) || is_faded()) discard;
  }
}
