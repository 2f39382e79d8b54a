#version 460
// Places a vertex. Positions are relative to the camera, on the world's axes.

layout(push_constant) uniform Draw {
  mat4 clip_from_relative;
  mat4 relative_from_model;
};

layout(location = 0) in vec3 model_position;
layout(location = 1) in vec3 model_normal;
layout(location = 2) in vec4 model_tangent;
layout(location = 3) in vec2 uv0;
layout(location = 4) in vec2 uv1;
layout(location = 5) in vec4 color;

layout(location = 0) out vec3 position;
layout(location = 1) out vec3 vertex_normal;
layout(location = 2) out vec4 vertex_tangent;
layout(location = 3) out vec4 uv_sets;
layout(location = 4) out vec4 vertex_color;

// Zero stays zero, and a tiny vector does not underflow.
vec3 unit(vec3 v) {
  const float largest = max(abs(v.x), max(abs(v.y), abs(v.z)));
  return largest > 0 ? normalize(v / largest) : vec3(0);
}

void main() {
  const mat3 m = mat3(relative_from_model);
  // The inverse transpose but for its scale, which a flattened node also has.
  const mat3 cofactors = mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
  const float handedness = dot(m[0], cofactors[0]) < 0 ? -1 : 1;
  position = (relative_from_model * vec4(model_position, 1)).xyz;
  vertex_normal = unit(cofactors * model_normal) * handedness;
  vertex_tangent = vec4(unit(m * model_tangent.xyz), model_tangent.w * handedness);
  uv_sets = vec4(uv0, uv1);
  vertex_color = color;
  gl_Position = clip_from_relative * vec4(position, 1);
}
