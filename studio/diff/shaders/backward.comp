// The backward pass: from the colour losses through shading and shadows to the light, the materials and the camera.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"
#include "camera.glsl"
#include "surface.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

// Adds the pixel's L1 loss, and gives both losses' gradient for what is shown there.
vec3 losses_backward(uint view, ivec2 pixel, vec3 photo) {
  const vec3 shown = problem.shown.at[pixel_index(view, pixel)];
  const vec3 weight = problem.l1_weight * problem.views.at[view].color_scale * problem.views.at[view].channel_weights;
  const mat3x2 l1 = mat3x2(weight.r * soft_abs(shown.r - photo.r, 0.02), weight.g * soft_abs(shown.g - photo.g, 0.02),
                           weight.b * soft_abs(shown.b - photo.b, 0.02));
  add(loss_slot(kL1Loss, view), l1[0].x + l1[1].x + l1[2].x);
  mat3 slopes = mat3(0);
  [[dont_unroll]] for (int tap = 0; tap < 25; ++tap) {
    const ivec2 other = pixel + ivec2(tap % 5, tap / 5) - 2;
    if (in_image(other)) slopes += problem.ssim_slopes.at[pixel_index(view, other)];
  }
  return vec3(l1[0].y, l1[1].y, l1[2].y) + slopes[0] + slopes[1] * shown + slopes[2] * photo;
}

void add_light_gradient(Hit hit, Light g, float g_sunlit) {
  float g_softness = 0;
  [[unroll]] for (int corner = 0; corner < 3; ++corner) {
    const Sunlit sunlit = problem.sunlit.at[hit.sides[corner]];
    g.to_sun += g_sunlit * hit.weights[corner] * sunlit.by_direction;
    g_softness += g_sunlit * hit.weights[corner] * sunlit.by_softness;
  }
  [[unroll]] for (int k = 0; k < 9; ++k) add(kAmbient + 3 * k, g.ambient[k]);
  add(kSun, g.sun);
  add(kToSun, normalize_backward(parameter3(kToSun), g.to_sun));
  add(kSoftness, g_softness);
}

void add_material_gradient(Hit hit, Surface g) {
  const uint first = first_of_material(hit.triangle.w);
  const vec3 albedo = g.albedo * hit.at.color * hit.texel;
  const float values[kMaterialParameters] =
      float[](albedo.r, albedo.g, albedo.b, g.roughness * hit.at.roughness, g.metalness * hit.at.metalness);
  const bool shared_material = subgroupAllEqual(first);
  [[unroll]] for (int i = 0; i < kMaterialParameters; ++i) {
    const float total = subgroupAdd(values[i]);
    const bool elected = subgroupElect();
    if (elected || !shared_material) add_alone(first + i, shared_material ? total : values[i]);
  }
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const uint view = gl_WorkGroupID.z;
  if (!in_image(pixel)) return;
  const uint index = pixel_index(view, pixel);
  const uint64_t key = problem.keys.at[index];
  const Target target = problem.targets.at[index];
  if (key >= kOutside || target.weight == 0) return;
  const vec3 g_radiance = problem.exposure * render_share(target, problem.render.at[index].rgb) *
                          losses_backward(view, pixel, target.color);

  const Camera camera = load_camera(view);
  const Hit hit = find_hit(camera, pixel, uint(key));
  const Surface surface = load_surface(hit);
  const Light light = load_light();
  Surface g_surface;
  Light g_light;
  radiance_backward(surface, light, hit.finish, shading_terms(surface, light, hit.finish), g_radiance, g_surface,
                    g_light);
  add_light_gradient(hit, g_light, g_surface.sunlit);
  add_material_gradient(hit, g_surface);
  add_camera_gradient(view, camera, camera_backward(camera, hit, g_surface));
}
