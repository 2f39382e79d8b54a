// Reads a pixel of the G-buffer, from bindings 2 to 8. A user's pass may have changed any image's size.
#include "render/passes/brdf.glsl"

layout(binding = 2) uniform sampler2D albedo_image;
layout(binding = 3) uniform sampler2D normal_image;
layout(binding = 4) uniform sampler2D emission_image;
layout(binding = 5) uniform sampler2D material_image;
layout(binding = 6) uniform sampler2D face_image;
layout(binding = 7) uniform sampler2D depth_image;
layout(binding = 8) uniform sampler2D ao_image;

struct Texel {
  float depth;
  vec3 position, normal, face_normal, emission;
  Finish finish;
  float occlusion;
  bool lit;
};

Texel read_gbuffer(ivec2 pixel) {
  const vec2 uv = center_uv(pixel, frame.size);
  const vec4 material = textureLod(material_image, uv, 0), face = textureLod(face_image, uv, 0);
  Texel texel;
  texel.depth = textureLod(depth_image, uv, 0).r;
  texel.position = position_at(pixel, texel.depth);
  texel.face_normal = unit_or(face.xyz, vec3(0, 1, 0));
  texel.normal = unit_or(textureLod(normal_image, uv, 0).xyz, texel.face_normal);
  texel.emission = textureLod(emission_image, uv, 0).rgb;
  texel.finish = Finish(textureLod(albedo_image, uv, 0).rgb, material.b, max(face.w, material.g), material.a);
  texel.occlusion = saturate(min(material.r, textureLod(ao_image, uv, 0).r));
  texel.lit = texel.depth > 0 && face.w >= 0;
  return texel;
}
