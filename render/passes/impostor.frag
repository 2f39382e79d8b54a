#version 460
// Notes an impostor as the nearest thing, with its depth along the view axis in place of a triangle.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/impostor_hit.glsl"

layout(location = 0) out uvec2 visibility;

void main() { visibility = uvec2(drawn.at[entry].instance + 1, floatBitsToUint(dot(hit_impostor(0), frame.forward))); }
