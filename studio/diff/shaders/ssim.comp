// The structural dissimilarity of each 5x5 window (Wang et al. 2004), and its slopes for the window's moments.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

// For a range of 2, since photos are scaled to a mean of 0.5.
const float kC1 = 4e-4, kC2 = 3.6e-3;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const uint view = gl_WorkGroupID.z;
  if (!in_image(pixel)) return;
  vec3 mx = vec3(0), my = vec3(0), squares = vec3(0), products = vec3(0);
  [[dont_unroll]] for (int tap = 0; tap < 25; ++tap) {
    const ivec2 other = pixel + ivec2(tap % 5, tap / 5) - 2;
    if (!in_image(other)) continue;
    const vec3 x = problem.shown.at[pixel_index(view, other)], y = problem.targets.at[pixel_index(view, other)].color;
    mx += x / 25;
    my += y / 25;
    squares += (x * x + y * y) / 25;
    products += x * y / 25;
  }
  const vec3 a1 = 2 * mx * my + kC1, a2 = 2 * (products - mx * my) + kC2;
  const vec3 b1 = mx * mx + my * my + kC1, b2 = max(squares - mx * mx - my * my, 0) + kC2;
  const vec3 similarity = a1 * a2 / (b1 * b2);
  const float weight = problem.ssim_weight * problem.views.at[view].color_scale;
  add(loss_slot(kSsimLoss, view), weight * sum(1 - similarity));
  // The loss's slope for one of the window's samples is [0] + [1] x + [2] y.
  problem.ssim_slopes.at[pixel_index(view, pixel)] =
      mat3(my * (a2 - a1) / (b1 * b2) - similarity * mx * (1 / b1 - 1 / b2), -similarity / b2, a1 / (b1 * b2)) *
      (-2 * weight / 25);
}
