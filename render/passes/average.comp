#version 460
// Adds one sample to a running mean.

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D sample_image;
layout(binding = 1, rgba32f) uniform image2D mean_image;

layout(push_constant) uniform Count { uint earlier_samples; };

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, imageSize(mean_image)))) return;
  const vec4 value = texelFetch(sample_image, pixel, 0), mean = imageLoad(mean_image, pixel);
  imageStore(mean_image, pixel, earlier_samples == 0 ? value : mean + (value - mean) / (earlier_samples + 1));
}
