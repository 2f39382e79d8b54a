// Applies a material function to the G-buffer, in place. TP_KEPT is a Material with 0 for each field that the function
// sets afresh, and otherwise 1. Of those others, a lower shading rate interpolates only the change, so the detail of
// the scene's own maps stays.
#include "render/variants/band.glsl"

layout(binding = 0) uniform sampler2D tp_key_image;  // these three are material_points.comp's
layout(binding = 1) uniform sampler2D tp_world_image;
layout(binding = 2) uniform sampler2D tp_model_image;
layout(binding = 3, rgba16f) uniform image2D tp_albedo_image;
layout(binding = 4, rgba16f) uniform image2D tp_normal_image;
layout(binding = 5, rgba16f) uniform image2D tp_emission_image;
layout(binding = 6, rgba16f) uniform image2D tp_material_image;
layout(binding = 7, rgba16f) uniform image2D tp_face_image;

#define TP_VALUES 3
#define TpContext int

struct TpGuide {
  bool wanted;
  float depth, index;
};

TpGuide tp_guide(int tp_unused, ivec2 tp_pixel) {
  const ivec2 inside = min(tp_pixel, textureSize(tp_key_image, 0) - 1);
  const vec2 key = texelFetch(tp_key_image, inside, 0).xy;
  return TpGuide(
      inside == tp_pixel && key.x > 0 && tp_in_band(tp_pixel, key.x) && TpWords(tp_band.materials).at[int(key.y)] != 0,
      key.x, key.y);
}

bool tp_alike(TpGuide a, TpGuide b) { return a.index == b.index && abs(a.depth - b.depth) < 0.02 * a.depth; }

Material tp_load(ivec2 pixel) {
  const vec4 factors = imageLoad(tp_material_image, pixel);
  return Material(imageLoad(tp_albedo_image, pixel).rgb, factors.g, factors.b, factors.r,
                  imageLoad(tp_normal_image, pixel).xyz, imageLoad(tp_emission_image, pixel).rgb);
}

vec4[3] tp_values_of(Material surface) {
  return vec4[](vec4(surface.base_color, surface.roughness), vec4(surface.normal, surface.metallic),
                vec4(surface.emission, surface.occlusion));
}

// The face image has the roughness for shading, which is widened where the surface curves.
void tp_store_factors(ivec2 pixel, vec3 factors) {
  const vec4 before = imageLoad(tp_material_image, pixel), face = imageLoad(tp_face_image, pixel);
  const vec3 roughnesses = vec3(face.w, before.g, factors.g), squares = roughnesses * roughnesses;
  imageStore(tp_material_image, pixel, vec4(factors, before.a));
  imageStore(tp_face_image, pixel, vec4(face.xyz, sqrt(sqrt(clamp(dot(squares * squares, vec3(1, -1, 1)), 0, 1)))));
}

void tp_fill(int unused, ivec2 pixel, vec4 changes[3]) {
  const vec4 own[3] = tp_values_of(tp_load(pixel)), kept[3] = tp_values_of(TP_KEPT);
  vec4 next[3];
  for (int i = 0; i < 3; ++i) next[i] = own[i] * kept[i] + changes[i];
  const vec3 factors = vec3(next[2].w, next[0].w, next[1].w), normal = next[1].xyz;
  imageStore(tp_albedo_image, pixel, vec4(clamp(next[0].rgb, 0, 1), 1));
  if (factors != vec3(own[2].w, own[0].w, own[1].w)) tp_store_factors(pixel, clamp(factors, 0, 1));
  if (normal != own[1].xyz && dot(normal, normal) > 1e-8) imageStore(tp_normal_image, pixel, vec4(normalize(normal), 1));
  if (next[2].rgb != own[2].rgb) imageStore(tp_emission_image, pixel, vec4(clamp(next[2].rgb, 0, 65504), 1));
}

void tp_shade(int tp_unused, ivec2 tp_pixel, inout vec4 tp_changes[3]) {
  const vec4 tp_world = texelFetch(tp_world_image, tp_pixel, 0), tp_model = texelFetch(tp_model_image, tp_pixel, 0);
  const vec4 tp_key = texelFetch(tp_key_image, tp_pixel, 0);
  Material tp_surface = tp_load(tp_pixel);
  const vec4 tp_before[3] = tp_values_of(tp_surface);
  material(Point(tp_world.xyz, tp_model.xyz, normalize(tp_band.eye - tp_world.xyz), tp_key.zw, tp_key.x, tp_world.w),
           tp_surface);
  const vec4 tp_after[3] = tp_values_of(tp_surface), tp_kept[3] = tp_values_of(TP_KEPT);
  for (int i = 0; i < 3; ++i) {
    tp_changes[i] = clamp(tp_finite_or(tp_after[i], tp_before[i]) - tp_before[i] * tp_kept[i], -65504, 65504);
  }
  tp_fill(tp_unused, tp_pixel, tp_changes);
}

#include "render/variants/screen_main.glsl"
