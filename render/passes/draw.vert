#version 460
// Places a vertex. Only a masked, blended or fading surface needs more of it than its position.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/draw.glsl"

layout(constant_id = 0) const bool kCutout = false;

layout(location = 0) flat out uint instance;
layout(location = 1) out vec3 uv_and_alpha;
layout(location = 2) flat out vec2 share;

void main() {
  instance = drawn.at[gl_InstanceIndex].instance;
  Vertices vertices = frame.instances.at[instance].vertices;
  const uint index = gl_VertexIndex - frame.instances.at[instance].first_vertex;
  const vec3 position = relative_position(frame.instances.at[instance].world_from_model, vertices.at[index].position);
  gl_Position = clip_position(position, kCutout ? drawn.at[gl_InstanceIndex].sink : 0);
  if (!kCutout) return;
  share = drawn.at[gl_InstanceIndex].share;
  const Map map = frame.materials.at[frame.instances.at[instance].material].maps[kBaseColorMap];
  const vec4 sets = vertices.at[index].uv_sets;
  uv_and_alpha = vec3(map.uv_transform * vec3(map.uv_set == 0 ? sets.xy : sets.zw, 1), vertices.at[index].color.a);
}
