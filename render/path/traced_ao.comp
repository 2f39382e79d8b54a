#version 460
// Ambient occlusion by rays from the surface that each pixel shows.
#extension GL_GOOGLE_include_directive : require
#include "render/path/trace.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform usampler2D visibility_image;
layout(binding = 1) uniform sampler2D normal_image;
layout(binding = 2, r32f) uniform writeonly image2D ao_image;

layout(push_constant, scalar) uniform Constants {
  Trees trees;
  Sequence picture;
  uint rays;
};

float open_share(ivec2 pixel, Triangle triangle) {
  const vec3 to_viewer = -normalize(pixel_ray(pixel).direction);
  vec3 face =
      unit_or(cross(triangle.corners[1] - triangle.corners[0], triangle.corners[2] - triangle.corners[0]), to_viewer);
  face = faceforward(face, -to_viewer, face);
  const vec3 n = unit_or(texelFetch(normal_image, pixel, 0).xyz, face);
  const vec3 origin = lift(triangle, place_in_pixel(triangle, pixel), face);
  uint clear = 0;
  for (uint i = 0; i < rays; ++i) {
    Sequence sequence = for_pixel(Sequence(picture.seed, picture.index * rays + i), pixel);
    vec3 direction = cosine_direction(n, to_fraction(draw(sequence)));
    if (dot(direction, face) < 0) direction = reflect(direction, face);
    if (is_clear(trees, Ray(origin, direction), frame.ao_radius, loose_bits(sequence))) ++clear;
  }
  return float(clear) / rays;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const uvec2 seen = texelFetch(visibility_image, pixel, 0).xy;
  imageStore(ao_image, pixel, vec4(seen.x == 0 ? 1 : open_share(pixel, load_triangle(seen.x - 1, seen.y))));
}
