#version 460
// Brings radiance into 0..1, still linear. Up to the knee nothing changes; above it a colour keeps its hue, is scaled
// down along a hyperbola, and fades towards white.

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba16f) uniform readonly image2D radiance_image;
layout(binding = 1, rgba16f) uniform writeonly image2D color_image;

const float kKnee = 0.7;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, imageSize(color_image)))) return;
  vec3 color = imageLoad(radiance_image, pixel).rgb;
  const float peak = max(color.r, max(color.g, color.b));
  if (peak > kKnee) {
    const float excess = peak - kKnee;
    const float shown = kKnee + (1 - kKnee) * excess / (excess + 1 - kKnee);
    const float lost = peak - shown;
    color = mix(color / peak, vec3(1), lost / (lost + 6)) * shown;
  }
  imageStore(color_image, pixel, vec4(color, 1));
}
