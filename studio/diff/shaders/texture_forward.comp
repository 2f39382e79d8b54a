// Gives each pixel the colour that the stand-in would have with the textures as they are now.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "texture_problem.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (!in_view(pixel)) return;
  const CapturedPixel captured = VIEW.pixels.at[pixel.y * side + pixel.x];
  const mat2x3 radiances = unpack_radiances(captured.radiances);
  vec3 sampled = vec3(0);
  [[dont_unroll]] for (uint i = 0; i < sample_count(captured.samples); ++i) {
    const CapturedSample point = VIEW.samples.at[first_sample(captured.samples) + i];
    sampled += point.weight * radiance(shade(point).terms);
  }
  if (calibrates) {
    VIEW.pixels.at[pixel.y * side + pixel.x].radiances = pack_radiances(radiances[0], radiances[1] - sampled);
  } else {
    const vec3 now = radiances[1] + sampled;
    shown.at[in_batch(pixel)] = mat3(displayed(radiances[0]), displayed(now), now);
  }
}
