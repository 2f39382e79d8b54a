#version 460
// Finds what material functions are told of each pixel, so that they need know nothing of the scene.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/surface.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform usampler2D visibility_image;
layout(binding = 1, rgba32f) uniform writeonly image2D key_image;    // depth, the material's index, u and v
layout(binding = 2, rgba32f) uniform writeonly image2D world_image;  // position and footprint
layout(binding = 3, rgba32f) uniform writeonly image2D model_image;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const uvec2 seen = texelFetch(visibility_image, pixel, 0).xy;
  if (seen.x == 0 || frame.instances.at[seen.x - 1].impostor_views != 0) {
    imageStore(key_image, pixel, vec4(0));
    return;
  }
  const Triangle triangle = load_triangle(seen.x - 1, seen.y);
  const Place place = place_in_pixel(triangle, pixel);
  const vec3 position = triangle.corners * place.weights;
  const float footprint = max(length(triangle.corners * place.dx), length(triangle.corners * place.dy));
  imageStore(key_image, pixel,
             vec4(max(dot(position, frame.forward), 1e-30), frame.instances.at[triangle.instance].material,
                  (CORNERS(mat3x4, triangle, uv_sets) * place.weights).xy));
  imageStore(world_image, pixel, vec4(position + frame.eye, footprint));
  imageStore(model_image, pixel, vec4(CORNERS(mat3, triangle, position) * place.weights, 0));
}
