#version 460
// Lights the G-buffer, and fills in the background.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/gbuffer.glsl"
#include "render/passes/lighting.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 9, rgba16f) uniform writeonly image2D radiance_image;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const Texel texel = read_gbuffer(pixel);
  vec4 color = vec4(texel.emission, 1);
  if (texel.lit) {
    color.rgb += reflected_light(texel.finish, texel.position, texel.normal, texel.face_normal, texel.occlusion, pixel);
  }
  if (texel.depth <= 0) color = background(normalize(pixel_ray(pixel).direction));
  imageStore(radiance_image, pixel, vec4(storable(color.rgb), color.a));
}
