#version 460
// Morphs and then skins one primitive's vertices, as pose.h does on the CPU.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/scene.glsl"

layout(local_size_x = 64) in;

struct Influence {
  uint joint;
  float weight;
};
layout(buffer_reference, scalar, buffer_reference_align = 4) writeonly buffer Deformed { Vertex at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Influences { Influence at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Deltas { mat3 at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Joints { mat4 at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Weights { float at[]; };

layout(push_constant, scalar) uniform Job {
  Vertices source;
  Deformed target;
  Influences influences;
  Deltas deltas;
  Joints joints;
  Weights weights;
  uint vertex_count, influences_per_vertex, target_count;
};

void deform(uint index) {
  Vertex vertex = source.at[index];
  for (uint i = 0; i < target_count; ++i) {
    if (weights.at[i] == 0) continue;
    const mat3 delta = deltas.at[i * vertex_count + index] * weights.at[i];
    vertex.position += delta[0];
    vertex.normal += delta[1];
    vertex.tangent.xyz += delta[2];
  }
  mat4 blend = mat4(influences_per_vertex == 0 ? 1 : 0);
  for (uint i = 0; i < influences_per_vertex; ++i) {
    const Influence influence = influences.at[index * influences_per_vertex + i];
    blend += joints.at[influence.joint] * influence.weight;
  }
  vertex.position = (blend * vec4(vertex.position, 1)).xyz;
  vertex.normal = unit_or(normal_matrix(mat3(blend)) * vertex.normal, vec3(0));
  vertex.tangent.xyz = unit_or(mat3(blend) * vertex.tangent.xyz, vec3(0));
  target.at[index] = vertex;
}

void main() {
  for (uint index = gl_GlobalInvocationID.x; index < vertex_count; index += gl_NumWorkGroups.x * 64) deform(index);
}
