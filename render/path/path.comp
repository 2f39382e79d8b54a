#version 460
// Traces one path through each pixel. At each bounce it samples the lights and the material, and weighs the two by the
// power heuristic (Veach and Guibas, "Optimally Combining Sampling Techniques for Monte Carlo Rendering", 1995).
#extension GL_GOOGLE_include_directive : require
#include "render/path/light_sampling.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 1) const uint kTileSide = 8;

layout(binding = 0, rg32ui) uniform writeonly uimage2D visibility_image;
layout(binding = 1, rgba32f) uniform writeonly image2D radiance_image;

layout(push_constant, scalar) uniform Constants {
  Trees trees;
  LightTables tables;
  Sequence picture;
  uint bounces;
};

// After a diffuse bounce no surface is smoother than this. Sharp caustics would take millions of samples.
const float kCausticRoughness = 0.25;
const uint kCertainBounces = 2;  // later ones are subject to Russian roulette

struct Path {
  ivec2 pixel;
  Sequence sequence;
  Ray ray;
  float density;  // with which the ray's direction was drawn
  vec3 throughput;
  vec4 light;  // gathered so far, and coverage
  uint bounce;
  bool diffused;
};

float weigh(float density, float other_density) { return 1 / (1 + square(other_density / density)); }

void escape(inout Path path) {
  const vec3 direction = normalize(path.ray.direction);
  if (path.bounce == 0) {
    path.light = background(direction);
    return;
  }
  float sun_density;
  const vec3 sun = sun_along(direction, sun_density);
  path.light.rgb += path.throughput * (sky(direction) * weigh(path.density, sky_density(tables, direction)) +
                                       sun * weigh(path.density, sun_density));
}

void add_emission(inout Path path, Triangle triangle, uint index, Surface surface, vec3 direction) {
  if (peak(surface.emission) <= 0) return;
  float weight = 1;
  if (path.bounce > 0) {
    if (!shines_back_along(triangle, direction)) return;
    const float distance = length(surface.position - path.ray.origin);
    weight = weigh(path.density, emitter_density(tables, triangle, index, direction, distance));
  }
  path.light.rgb += path.throughput * surface.emission * weight;
}

// One shadow ray goes to a light, and one to the sky or an emissive triangle.
void add_direct_light(inout Path path, vec3 origin, Lobes lobes, vec3 n, vec3 v) {
  for (int kind = frame.light_count > 0 ? 0 : 1; kind < 2; ++kind) {
    const LightSample light =
        kind == 0 ? sample_lights(origin, n, path.sequence) : sample_areas(tables, origin, path.sequence);
    vec3 gain = path.throughput * light.estimate * scatter(lobes, n, v, light.direction);
    if (light.density > 0) gain *= weigh(light.density, scatter_density(lobes, n, v, light.direction));
    if (peak(gain) > 0 && is_clear(trees, Ray(origin, light.direction), light.distance, loose_bits(path.sequence))) {
      path.light.rgb += gain;
    }
  }
}

// A direction that a shading normal sends into the surface hits it again, and so loses no light.
bool bounce_off(inout Path path, vec3 origin, Lobes lobes, vec3 n, vec3 v) {
  const vec2 choice = to_fraction(draw(path.sequence)), random = to_fraction(draw(path.sequence));
  const bool glossy = choice.x < glossy_share(lobes);
  const vec3 l = normalize(glossy ? glossy_direction(lobes.alpha, n, v, random) : cosine_direction(n, random));
  path.ray = Ray(origin, l);
  path.density = scatter_density(lobes, n, v, l);
  path.throughput *= scatter(lobes, n, v, l) / path.density;
  path.diffused = path.diffused || !glossy;
  if (!(path.density > 0 && peak(path.throughput) > 0)) return false;
  if (++path.bounce <= kCertainBounces) return true;
  const float survival = min(peak(path.throughput), 1);
  path.throughput /= survival;
  return choice.y < survival;
}

// Follows the path to its next surface, and says whether it goes on from there.
bool extend(inout Path path) {
  const bool first = path.bounce == 0;
  const float far = first ? min(frame.far_plane, kFar) : kFar;
  const Hit hit =
      trace(trees, Query(path.ray, first ? frame.near_plane : 0, far, first, loose_bits(path.sequence)), false);
  if (first) imageStore(visibility_image, path.pixel, uvec4(hit.instance + 1, hit.triangle, 0, 0));
  if (hit.instance == kNothing) {
    escape(path);
    return false;
  }

  const Triangle triangle = load_triangle(hit.instance, hit.triangle);
  Place place = exactly_at(hit.weights);
  if (first) place = place_in_pixel(triangle, path.pixel);
  const vec3 v = -normalize(path.ray.direction);
  Surface surface = surface_at(triangle, place, v);
  add_emission(path, triangle, hit.triangle, surface, -v);
  if (surface.unlit || path.bounce == bounces) return false;

  // A shading normal that faces away is bent until it can be seen.
  const vec3 n = normalize(surface.normal + v * max(1e-3 - dot(surface.normal, v), 0));
  if (path.diffused) surface.finish.roughness = max(surface.finish.roughness, kCausticRoughness);
  const Lobes lobes = lobes_of(surface.finish, dot(n, v));
  const vec3 origin = lift(triangle, place, surface.face_normal);
  add_direct_light(path, origin, lobes, n, v);
  return bounce_off(path, origin, lobes, n, v);
}

shared uint pixels_taken;

// Starts a path through the tile's next pixel, if one is left. Neighbouring threads get blocks of 8x8.
bool start(out Path path) {
  for (uint taken; (taken = atomicAdd(pixels_taken, 1)) < kTileSide * kTileSide;) {
    const uvec2 block = uvec2(taken / 64 % (kTileSide / 8), taken / 64 / (kTileSide / 8));
    const ivec2 pixel = ivec2(gl_WorkGroupID.xy * kTileSide + block * 8 + uvec2(taken % 8, taken / 8 % 8));
    if (any(greaterThanEqual(pixel, frame.size))) continue;
    path = Path(pixel, for_pixel(picture, pixel), pixel_ray(pixel), 0, vec3(1), vec4(0, 0, 0, 1), 0, false);
    return true;
  }
  return false;
}

void main() {
  if (gl_LocalInvocationIndex == 0) pixels_taken = 0;
  barrier();
  Path path;
  for (bool going = false; going || start(path);) {
    going = extend(path);
    if (!going) imageStore(radiance_image, path.pixel, vec4(storable(path.light.rgb), path.light.a));
  }
}
