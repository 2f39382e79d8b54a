#version 460
// Puts an impostor in a shadow map.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/impostor_hit.glsl"

void main() { hit_impostor(); }
