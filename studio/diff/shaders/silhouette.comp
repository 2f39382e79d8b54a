// The mask loss and its gradient. The silhouette is 1 on the mesh and fades with the distance from its contour. The
// mask was softened in the same way, so the two agree at the true pose however wide the fade is.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"
#include "camera.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const uint view = gl_WorkGroupID.z;
  if (!in_image(pixel)) return;
  const uint index = pixel_index(view, pixel);
  const uint64_t key = problem.keys.at[index];
  const float weight = problem.mask_weight * problem.views.at[view].mask_scale * problem.targets.at[index].in_frame;
  const bool fading = key >= kOutside && key != kNothing;
  const float away = fading ? uintBitsToFloat(uint((key - kOutside) >> 32)) : 0;
  const float x = away / problem.reach;
  const float alpha = key == kNothing ? 0 : 1 - x * x * (3 - 2 * x);
  const vec2 loss = weight * soft_abs(alpha - problem.targets.at[index].silhouette, 0.2);
  add(loss_slot(kMaskLoss, view), loss.x);
  if (!fading) return;

  const Camera camera = load_camera(view);
  const uvec4 edge = problem.mesh.edges.at[uint(key)];
  const vec3 from = in_camera(camera, edge.x), to = in_camera(camera, edge.y);
  const vec2 a = project(camera, from), b = project(camera, to), p = vec2(pixel) + 0.5;
  const float along = nearest_on(a, b, p);
  const vec2 g_nearest = loss.y * 6 * (1 - x) / (problem.reach * problem.reach) * (p - mix(a, b, along));
  CameraGradient g = CameraGradient(vec3(0), vec3(0), 0);
  project_backward(camera, from, g_nearest * (1 - along), g);
  project_backward(camera, to, g_nearest * along, g);
  add_camera_gradient(view, camera, g);
}
