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

// The sky and the emitters get at least this share of the shadow rays, since they light what is in the sun's shadow.
const float kLeastShare = 0.2;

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

// Where a path turns. The vectors have length 1.
struct Turn {
  vec3 origin, n, face, v;
  Lobes lobes;
};

// The BRDF times the cosine, and in w the density with which `l` is drawn. What a shading normal would send into the
// surface is mirrored back out of it, so that no light is lost.
vec4 response(Turn turn, vec3 l) {
  vec4 sum = vec4(0);
  if (dot(l, turn.face) <= 0) return sum;
  [[dont_unroll]] for (int i = 0; i < 2 && dot(l, turn.n) > 0; ++i, l = reflect(l, turn.face)) {
    sum += vec4(scatter(turn.lobes, turn.n, turn.v, l), scatter_density(turn.lobes, turn.n, turn.v, l));
  }
  return sum;
}

struct ShadowRay {
  vec3 direction;
  float distance;
  vec3 gain;  // if it is clear
};

ShadowRay aim(Turn turn, LightSample light) {
  if (peak(light.estimate) <= 0) return ShadowRay(light.direction, 0, vec3(0));
  const vec4 scattered = response(turn, light.direction);
  const float weight = light.density > 0 ? weigh(light.density, scattered.w) : 1;
  return ShadowRay(light.direction, light.distance, light.estimate * scattered.rgb * weight);
}

// One shadow ray goes to a light, and one to the sky or an emissive triangle. Past the first surface, only one of the
// two is traced, more likely the brighter.
void add_direct_light(inout Path path, Turn turn) {
  ShadowRay ray = aim(turn, sample_lights(turn.origin, turn.n, path.sequence));
  ShadowRay spare = aim(turn, sample_areas(tables, turn.origin, path.sequence));
  if (!(peak(ray.gain) > 0)) {
    ray = spare;
    spare.gain = vec3(0);
  } else if (path.bounce > 0 && peak(spare.gain) > 0) {
    const float share = max(peak(spare.gain) / (peak(ray.gain) + peak(spare.gain)), kLeastShare);
    const bool takes_spare = to_fraction(uvec2(hash_bits(loose_bits(path.sequence)))).x < share;
    if (takes_spare) ray = spare;
    ray.gain /= takes_spare ? share : 1 - share;
    spare.gain = vec3(0);
  }
  [[dont_unroll]] for (; peak(ray.gain) > 0; ray = spare, spare.gain = vec3(0)) {
    if (is_clear(trees, Ray(turn.origin, ray.direction), ray.distance, loose_bits(path.sequence))) {
      path.light.rgb += path.throughput * ray.gain;
    }
  }
}

bool bounce_off(inout Path path, Turn turn) {
  const vec2 choice = to_fraction(draw(path.sequence)), random = to_fraction(draw(path.sequence));
  const bool glossy = choice.x < glossy_share(turn.lobes);
  vec3 l =
      normalize(glossy ? glossy_direction(turn.lobes.alpha, turn.n, turn.v, random) : cosine_direction(turn.n, random));
  if (dot(l, turn.n) <= 0) return false;
  if (dot(l, turn.face) < 0) l = reflect(l, turn.face);
  const vec4 scattered = response(turn, l);
  path.ray = Ray(turn.origin, l);
  path.density = scattered.w;
  path.throughput *= scattered.rgb / scattered.w;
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

  // A shading normal is bent until it faces both the viewer and the way that its triangle does.
  const vec3 face = surface.face_normal;
  vec3 n = surface.normal + face * max(1e-3 - dot(surface.normal, face), 0);
  n = normalize(n + v * max(1e-3 - dot(n, v), 0));
  if (path.diffused) surface.finish.roughness = max(surface.finish.roughness, kCausticRoughness);
  const Turn turn = Turn(lift(triangle, place, face), n, face, v, lobes_of(surface.finish, dot(n, v)));
  add_direct_light(path, turn);
  return bounce_off(path, turn);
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
