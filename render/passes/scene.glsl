// Set 1: the posed scene, its lights and the camera. Positions are relative to the camera, on the world's axes, so
// they stay exact far from the origin. scene_data.h has the same structs.
#ifndef SCENE_GLSL
#define SCENE_GLSL
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_scalar_block_layout : require
#include "render/passes/common.glsl"

struct Vertex {
  vec3 position, normal;
  vec4 tangent, uv_sets, color;
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Vertices { Vertex at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Uints { uint at[]; };

struct Instance {
  mat4x3 world_from_model, previous_world_from_model;
  Vertices vertices, previous_vertices;  // morphed and skinned
  uint first_vertex;                     // the index of vertices.at[0]
  uint first_index;
  uint material;
  float handedness;  // -1 if the triangles are mirrored, and so clockwise
  float level_error;    // in the world; 0 at full detail
  uint impostor_views;  // 0 unless it is an impostor
};
layout(buffer_reference, scalar, buffer_reference_align = 8) readonly buffer Instances { Instance at[]; };

const int kBaseColorMap = 0, kEmissiveMap = 1, kMetallicRoughnessMap = 2, kNormalMap = 3, kOcclusionMap = 4;
const uint kBlend = 1, kDoubleSided = 2, kUnlit = 4;
const uint kNormalsLackZ = 64;

struct Map {
  mat3x2 uv_transform;
  int texture;  // negative if the material has no such map
  uint uv_set;
  float most_taps;  // of anisotropic filtering
  uint neural;      // if not 0, the material's neural texture has the map, and `texture` at most its alpha
};

struct Material {
  vec4 base_color;
  vec3 emissive;
  float alpha_cutoff;
  float metallic, roughness, specular, normal_scale, occlusion_strength;
  uint flags;
  Map maps[5];
  uvec2 neural;  // the address of a NeuralTexture, or 0
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Materials { Material at[]; };

const uint kDirectional = 0, kPoint = 1, kSpot = 2;

// The environment's sun, if it has one, is the first.
struct Light {
  vec3 position;
  uint type;
  vec3 direction;  // in which it shines
  float radius;    // in radians if it is directional
  vec3 intensity;
  float inverse_range;  // 0 if it has none
  float cone_scale, cone_offset;
  uint first_shadow, shadow_count;
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Lights { Light at[]; };

// One tile of the shadow atlas.
struct ShadowView {
  mat4 clip_from_relative;
  vec2 corner;  // in texels
  float side;
  float width;  // of the view in the scene; at a distance of 1 if it has perspective
  float depth;  // its range, or its near plane if it has perspective
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer ShadowViews { ShadowView at[]; };

layout(set = 1, binding = 0, scalar) uniform FrameBlock {
  Uints indices;
  Materials materials;
  Instances instances;
  Lights lights;
  ShadowViews shadow_views;
  mat4 clip_from_relative, previous_clip_from_relative;  // without jitter
  mat3 ray_origin, ray_direction;                        // see camera_ray
  vec3 eye;                                              // in the world
  vec3 forward;
  float near_plane, far_plane;
  ivec2 size;
  vec2 jitter;
  vec2 environment_turn;  // cosine and sine
  float environment_intensity;
  float ao_radius;
  uint light_count;
  uint noise_index;  // differs for every sample of every frame, and with the seed
  bool averaged;     // samples or frames will be averaged, so noise is better than banding
  bool camera_moved;
  bool background;
  bool probe_lit;  // `harmonics` stand in for the environment's maps
  vec3 harmonics[9];
}
frame;
layout(set = 1, binding = 1) uniform sampler2D textures[];
layout(set = 1, binding = 2) uniform sampler2D reflectance_table;
layout(set = 1, binding = 3) uniform sampler2D backdrop_map;
layout(set = 1, binding = 4) uniform sampler2D sky_map;
layout(set = 1, binding = 5) uniform sampler2D reflection_maps;

// `direction` is scaled so that origin + direction * depth is at that depth along the view axis.
struct Ray {
  vec3 origin, direction;
};

// Through a place in the image, in pixels.
Ray camera_ray(vec2 place) { return Ray(frame.ray_origin * vec3(place, 1), frame.ray_direction * vec3(place, 1)); }
// Through this frame's sample of a pixel.
Ray pixel_ray(ivec2 pixel) { return camera_ray(vec2(pixel) + 0.5 + frame.jitter); }

vec3 position_at(ivec2 pixel, float depth) {
  const Ray ray = pixel_ray(pixel);
  return ray.origin + ray.direction * depth;
}

// The inverse of pixel_ray, but for the half pixel.
vec2 project(vec3 position) {
  const vec4 clip = frame.clip_from_relative * vec4(position, 1);
  return (clip.xy / clip.w + 1) / 2 * vec2(frame.size) - frame.jitter;
}

vec3 relative_position(mat4x3 world_from_model, vec3 point) {
  precise const vec3 offset = world_from_model[3] - frame.eye;
  precise const vec3 position = mat3(world_from_model) * point + offset;
  return position;
}

// Where a direction in the world falls in the environment's panoramas.
vec2 panorama_uv(vec3 direction) {
  const vec2 turn = frame.environment_turn;
  const vec2 xz = vec2(turn.x * direction.x - turn.y * direction.z, turn.y * direction.x + turn.x * direction.z);
  const float across = length(xz);
  return vec2(across > 0 ? atan(xz.y, xz.x) / (2 * kPi) + 0.5 : 0.5, atan(across, direction.y) / kPi);
}

vec3 panorama_direction(vec2 uv) {
  const vec2 turn = frame.environment_turn;
  const vec2 xz = sin(uv.y * kPi) * vec2(cos((uv.x - 0.5) * 2 * kPi), sin((uv.x - 0.5) * 2 * kPi));
  return vec3(turn.x * xz.x + turn.y * xz.y, cos(uv.y * kPi), turn.x * xz.y - turn.y * xz.x);
}

// The probe's light, with its first and second bands scaled.
vec3 probe_light(vec3 d, vec2 bands) {
  const vec3 first = 0.488603 * (frame.harmonics[1] * d.y + frame.harmonics[2] * d.z + frame.harmonics[3] * d.x);
  const vec3 second =
      1.092548 * (frame.harmonics[4] * d.x * d.y + frame.harmonics[5] * d.y * d.z + frame.harmonics[7] * d.x * d.z) +
      0.315392 * frame.harmonics[6] * (3 * d.z * d.z - 1) + 0.546274 * frame.harmonics[8] * (d.x * d.x - d.y * d.y);
  return max(0.282095 * frame.harmonics[0] + first * bands.x + second * bands.y, 0);
}

// Without the sun, which is a light.
vec3 sky(vec3 direction) { return textureLod(sky_map, panorama_uv(direction), 0).rgb * frame.environment_intensity; }

// What a camera ray that hits nothing gives; alpha is coverage.
vec4 background(vec3 direction) {
  if (!frame.background) return vec4(0);
  if (frame.probe_lit) return vec4(probe_light(direction, vec2(1)), 1);
  return vec4(textureLod(backdrop_map, panorama_uv(direction), 0).rgb * frame.environment_intensity, 1);
}

struct Incident {
  vec3 direction;  // towards the light
  float distance;
  vec3 irradiance;  // on a surface that faces it
};

// By the formulas of KHR_lights_punctual.
Incident incident_light(Light light, vec3 position) {
  if (light.type == kDirectional) return Incident(-light.direction, 1e30, light.intensity);
  const vec3 offset = light.position - position;
  const float distance = max(length(offset), 1e-15);
  const vec3 direction = offset / distance;
  const float window = saturate(1 - square(square(distance * light.inverse_range)));
  const float cone = square(saturate(dot(-direction, light.direction) * light.cone_scale + light.cone_offset));
  return Incident(direction, distance, light.intensity * window * cone / square(distance));
}

#endif
