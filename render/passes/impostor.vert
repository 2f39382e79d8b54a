#version 460
// Turns an impostor's card to the view, large enough to hide its sphere.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/draw.glsl"
#include "render/passes/impostor.glsl"

layout(location = 0) flat out uint entry;
layout(location = 1) out vec3 on_card;  // in the impostor's own space

const vec2 kCorners[6] = {{-1, -1}, {1, -1}, {1, 1}, {-1, -1}, {1, 1}, {-1, 1}};

void main() {
  entry = gl_InstanceIndex;
  const Impostor impostor = load_impostor(drawn.at[entry].instance);
  const vec3 to_source = towards(impostor, source);
  const float reach = inversesqrt(max(1 - source.w / dot(to_source, to_source), 0.05));
  on_card = view_axes(unit_or(to_source, vec3(0, 0, 1))) * vec3(kCorners[gl_VertexIndex] * reach, 0);
  gl_Position = clip_from_relative * vec4(impostor.relative_from_own * vec4(on_card, 1), 1);
  gl_Position.z = gl_Position.w / 2;  // the surface's own depth decides what is clipped
}
