#version 460
// Ambient occlusion by rays from the surface that each pixel shows.
#extension GL_GOOGLE_include_directive : require
#include "render/path/trace.glsl"

layout(constant_id = 1) const bool kHasLevels = false;

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform usampler2D visibility_image;
layout(binding = 1) uniform sampler2D normal_image;
layout(binding = 2, r32f) uniform writeonly image2D ao_image;

layout(push_constant, scalar) uniform Constants {
  Trees trees;
  Sequence picture;
  uint rays;
};

// Where a pixel's rays leave from, and the side to which they go.
struct Start {
  vec3 origin, face;
};

// The trees hold the meshes at full detail, and a simpler level may lie inside its own mesh. So its rays leave from the
// true surface that is near it along the pixel's ray, or failing that from just outside it.
Start find_start(ivec2 pixel, uvec2 seen) {
  const Ray ray = pixel_ray(pixel);
  const vec3 to_viewer = -normalize(ray.direction);
  const bool impostor = kHasLevels && frame.instances.at[seen.x - 1].impostor_views != 0;
  Triangle triangle = load_triangle(seen.x - 1, impostor ? 0 : seen.y);
  Place place = place_in_pixel(triangle, pixel);
  const float error = kHasLevels ? frame.instances.at[seen.x - 1].level_error : 0;
  if (kHasLevels && (error > 0 || impostor)) {
    const float depth = impostor ? uintBitsToFloat(seen.y) : dot(triangle.corners * place.weights, frame.forward);
    const Hit hit = trace(trees, Query(ray, depth - 4 * error, depth + 4 * error, true, 0), false);
    if (hit.instance == kNothing) {
      const vec3 normal = unit_or(texelFetch(normal_image, pixel, 0).xyz, to_viewer);
      return Start(position_at(pixel, depth) + normal * error, normal);
    }
    triangle = load_triangle(hit.instance, hit.triangle);
    place = exactly_at(hit.weights);
  }
  vec3 face =
      unit_or(cross(triangle.corners[1] - triangle.corners[0], triangle.corners[2] - triangle.corners[0]), to_viewer);
  face = faceforward(face, -to_viewer, face);
  return Start(lift(triangle, place, face), face);
}

float open_share(ivec2 pixel, Start start) {
  const vec3 origin = start.origin, face = start.face;
  const vec3 n = unit_or(texelFetch(normal_image, pixel, 0).xyz, face);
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
  imageStore(ao_image, pixel, vec4(seen.x == 0 ? 1 : open_share(pixel, find_start(pixel, seen))));
}
