// The forward pass: shades each pixel, and blends it with the photo into the image that the losses see.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"
#include "camera.glsl"
#include "surface.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const uint view = gl_WorkGroupID.z;
  if (!in_image(pixel)) return;
  const uint index = pixel_index(view, pixel);
  const uint64_t key = problem.keys.at[index];
  const Target target = problem.targets.at[index];
  if (key >= kOutside) {
    problem.render.at[index] = vec4(0);
    problem.shown.at[index] = target.color;
    return;
  }
  const Hit hit = find_hit(load_camera(view), pixel, uint(key));
  const Surface surface = load_surface(hit);
  const Terms terms = shading_terms(surface, load_light(), hit.finish);
  const vec3 color = problem.exposure * radiance(terms);
  problem.render.at[index] = vec4(color, 1);
  problem.shown.at[index] = mix(target.color, color, render_share(target, color));
  if (uint64_t(problem.samples) != 0) {
    const vec3 w = hit.weights;
    const uint nearest = w.x > max(w.y, w.z) ? hit.triangle.x : w.y > w.z ? hit.triangle.y : hit.triangle.z;
    problem.samples.at[index] = Sample(surface.albedo, surface.normal, terms.transfer, nearest, hit.depth);
  }
}
