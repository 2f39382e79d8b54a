// The share of its light that the character keeps from each pixel's real surface, by the directions of one phase.
// The sun's directions give the cast shadow, and the sky's the contact shadow.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "composite.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 1, rgba16f) uniform writeonly image2D lost_light;

// Bilinear, of a point in the maps' unit sphere or outside it.
float covered(int layer, int phase, vec3 point) {
  const int side = map_side(layer), start = map_start(layer, phase);
  const vec3 place = to_map(map_axes(composite.casters[layer * kPhases + phase].direction), point, side) - vec3(0.5, 0.5, 0);
  if (any(lessThan(place.xy, vec2(0))) || any(greaterThanEqual(place.xy, vec2(side - 1)))) return 0;
  const int first = start + int(place.y) * side + int(place.x);
  const uvec4 keys = uvec4(composite.maps.at[first], composite.maps.at[first + 1], composite.maps.at[first + side],
                           composite.maps.at[first + side + 1]);
  const vec4 above = vec4(lessThan(keys, uvec4(height_key(place.z))));
  const vec2 rows = mix(above.xz, above.yw, fract(place.x));
  return mix(rows.x, rows.y, fract(place.y));
}

vec3 lost_at(vec3 position, int phase) {
  const vec3 point = (position - composite.center) / composite.radius;
  vec3 lost = vec3(0);
  [[dont_unroll]] for (int layer = 0; layer <= kSkyLayers; ++layer) {
    lost += composite.casters[layer * kPhases + phase].share * covered(layer, phase, point);
  }
  return lost * kPhases;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const int phase = pixel.y % 4 * 4 + pixel.x % 4;
  const vec3 ray = camera_ray(vec2(pixel) + 0.5).direction;
  const float to_ground = composite.ground * ray.y > 0 ? composite.ground / ray.y : 0;
  const float measured = composite.depth_strength > 0 ? real_depth(ivec2(center_uv(pixel, frame.size) * composite.depth_size)) : 0;

  // Depth within its noise of the ground is the ground, which is exact.
  const float noise = kDepthNoise * measured * max(abs(ray.y), 0.25);
  const float height = measured * ray.y - composite.ground;
  const float off_ground = measured > 0 ? composite.depth_strength * smoothstep(noise, 2 * noise, abs(height)) : 0;
  vec3 lost = vec3(0);
  if (off_ground < 1 && to_ground > 0) lost += (1 - off_ground) * lost_at(to_ground * ray, phase);
  // What lies well below the character's feet is under whatever it stands on.
  const float reached = 1 - smoothstep(0.1, 0.4, -height / composite.radius);
  if (off_ground * reached > 0) lost += off_ground * reached * lost_at(measured * ray, phase);
  imageStore(lost_light, pixel, vec4(lost, 0));
}
