#version 460
// Writes the nearest surface's material and shading normal.
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"

layout(constant_id = 0) const bool kMasked = false;

layout(location = 0) out vec4 albedo;
layout(location = 1) out vec4 normal;
layout(location = 2) out vec4 emission;
layout(location = 3) out vec4 finish;

// Also catches NaN, and does not underflow in a tiny scene.
vec3 unit_or(vec3 v, vec3 fallback) {
  const float largest = max(abs(v.x), max(abs(v.y), abs(v.z)));
  return largest > 1e-30 && largest < 1e30 ? normalize(v / largest) : fallback;
}

// The directions in which the normal map's X and Y point: with u, and against v.
mat2x3 tangent_frame(vec3 n, vec3 dp_dx, vec3 dp_dy) {
  const vec2 uv = map_uv(kNormalMap);
  const vec2 duv_dx = dFdx(uv), duv_dy = dFdy(uv);
  const float orientation = sign(duv_dx.x * duv_dy.y - duv_dx.y * duv_dy.x);
  const vec3 along_u = (dp_dx * duv_dy.y - dp_dy * duv_dx.y) * orientation;
  const vec3 along_v = (dp_dy * duv_dx.x - dp_dx * duv_dy.x) * orientation;
  const bool given = vertex_tangent.w != 0;
  const vec3 rough_tangent = given ? vertex_tangent.xyz : along_u;
  const vec3 tangent = unit_or(rough_tangent - n * dot(n, rough_tangent), vec3(0));
  const vec3 bitangent = cross(n, tangent);
  return mat2x3(tangent, bitangent * sign(given ? vertex_tangent.w : -dot(bitangent, along_v)));
}

vec3 shading_normal() {
  const float side = gl_FrontFacing ? 1 : -1;
  const vec3 dp_dx = dFdx(position), dp_dy = dFdy(position);
  vec3 n = unit_or(vertex_normal, unit_or(cross(dp_dy, dp_dx), vec3(0, 1, 0)) * side);
  if (has_map(kNormalMap)) {
    const vec3 mapped = read_map(normal_map, kNormalMap).xyz * 2 - 1;
    n = unit_or(tangent_frame(n, dp_dx, dp_dy) * mapped.xy * material.normal_scale + n * mapped.z, n);
  }
  return n * side;
}

void main() {
  const vec4 base = base_color();
  const vec4 roughness_and_metal = read_map(metallic_roughness_map, kMetallicRoughnessMap);
  albedo = vec4(clamp(base.rgb, 0, 1), 1);
  normal = vec4(shading_normal(), 1);
  emission = vec4(clamp(material.emissive * read_map(emissive_map, kEmissiveMap).rgb, 0, 65504), 1);
  finish = vec4(mix(1, read_map(occlusion_map, kOcclusionMap).r, material.occlusion_strength),
                material.roughness * roughness_and_metal.g, material.metallic * roughness_and_metal.b, 1);
  if (kMasked && base.a < material.alpha_cutoff) discard;  // last, as the neighbours need our derivatives
}
