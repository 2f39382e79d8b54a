#version 460
// Lights a blended surface, and gives its colour premultiplied.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/cutout.glsl"
#include "render/passes/lighting.glsl"
#include "render/passes/surface.glsl"

layout(early_fragment_tests) in;

layout(location = 0) out vec4 color;

void main() {
  if (!is_hole(kSolidAlpha, true) || is_faded()) discard;
  const ivec2 pixel = ivec2(gl_FragCoord.xy);
  const Triangle triangle = load_triangle(instance, gl_PrimitiveID);
  Surface surface = surface_at(triangle, place_in_pixel(triangle, pixel), -normalize(pixel_ray(pixel).direction));
  surface.finish.roughness = filtered_roughness(surface);
  vec3 light = surface.emission;
  if (!surface.unlit) {
    light += reflected_light(surface.finish, surface.position, surface.normal, surface.face_normal, surface.occlusion,
                             pixel);
  }
  color = vec4(storable(light), 1) * surface.alpha;
}
