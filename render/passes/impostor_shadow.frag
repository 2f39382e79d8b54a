#version 460
// Puts an impostor in a shadow map.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/impostor_hit.glsl"

// The light and the camera see the surface in different views, which agree only to about a texel.
void main() { hit_impostor(1); }
