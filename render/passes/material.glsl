// A fragment's inputs and its material's textures.

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 vertex_normal;
layout(location = 2) in vec4 vertex_tangent;
layout(location = 3) in vec4 uv_sets;
layout(location = 4) in vec4 vertex_color;

const int kBaseColorMap = 0, kEmissiveMap = 1, kMetallicRoughnessMap = 2, kNormalMap = 3, kOcclusionMap = 4;

layout(binding = kBaseColorMap) uniform sampler2D base_color_map;
layout(binding = kEmissiveMap) uniform sampler2D emissive_map;
layout(binding = kMetallicRoughnessMap) uniform sampler2D metallic_roughness_map;
layout(binding = kNormalMap) uniform sampler2D normal_map;
layout(binding = kOcclusionMap) uniform sampler2D occlusion_map;

struct Map {
  vec3 u_row;
  int uv_set;  // negative if the material has no such map
  vec3 v_row;
};

layout(binding = 5) uniform Material {
  vec4 base_color;
  vec3 emissive;
  float alpha_cutoff;
  float metallic, roughness, normal_scale, occlusion_strength;
  Map maps[5];
}
material;

bool has_map(int slot) { return material.maps[slot].uv_set >= 0; }

vec2 map_uv(int slot) {
  const vec3 uv = vec3(material.maps[slot].uv_set == 0 ? uv_sets.xy : uv_sets.zw, 1);
  return vec2(dot(material.maps[slot].u_row, uv), dot(material.maps[slot].v_row, uv));
}

vec4 read_map(sampler2D map, int slot) { return has_map(slot) ? texture(map, map_uv(slot)) : vec4(1); }

vec4 base_color() { return material.base_color * vertex_color * read_map(base_color_map, kBaseColorMap); }
