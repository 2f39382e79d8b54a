// Draws directions towards the lights, the emissive triangles and the sky. light_tables.h makes the tables.
#ifndef LIGHT_SAMPLING_GLSL
#define LIGHT_SAMPLING_GLSL
#include "render/path/trace.glsl"

struct Choice {
  float threshold;
  uint alias;
  float probability;
};
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Choices { Choice at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 8) readonly buffer Ranges { uvec2 at[]; };

struct LightTables {
  Choices emitter_choices;
  Ranges emitter_ranges;
  Choices sky_choices;
  uvec2 sky_size;
  uint instance_count;
  float sky_share, emitter_share;  // of the samples that go to either
  uint padding;
};

struct LightSample {
  vec3 direction;
  float distance;
  vec3 estimate;  // of the irradiance on a surface that faces it, were nothing in the way
  float density;  // per steradian, for weighing it against a scattered ray; 0 if none can find this light
};
const LightSample kNoLight = LightSample(vec3(0, 0, 1), 0, vec3(0), 0);

struct Chosen {
  uint index;  // counts from the range's first entry
  float rest;  // what the choice left of the random number, from 0 to 1
};

Chosen choose(Choices choices, uvec2 range, uint bits) {
  uint index, low_bits;
  umulExtended(bits, range.y, index, low_bits);
  const Choice choice = choices.at[range.x + index];
  const float rest = to_fraction(uvec2(low_bits)).x;
  if (rest < choice.threshold) return Chosen(index, rest / choice.threshold);
  return Chosen(choice.alias, (rest - choice.threshold) / (1 - choice.threshold));
}

// The height of a directional light's cap on the unit sphere.
float cap_depth(Light light) { return 2 * square(sin(light.radius / 2)); }

// Only the first light, which is the sun, can be found by a scattered ray. Its radiance is returned.
vec3 sun_along(vec3 direction, out float density) {
  density = 0;
  if (frame.light_count == 0) return vec3(0);
  const Light sun = frame.lights.at[0];
  const vec3 chord = direction + sun.direction;
  const float depth = cap_depth(sun);
  if (sun.type != kDirectional || dot(chord, chord) >= 2 * depth) return vec3(0);
  density = 1 / (2 * kPi * depth);
  return sun.intensity * density / (1 - depth / 2);
}

// One light, chosen by what it gives this point. Of very many, a random subset is weighed.
LightSample sample_lights(vec3 position, vec3 n, inout Sequence sequence) {
  const uint kMostWeighed = 32;
  if (frame.light_count == 0) return kNoLight;
  const vec2 random = to_fraction(draw(sequence));
  const uint stride = (frame.light_count + kMostWeighed - 1) / kMostWeighed;
  float total = 0, chosen_weight = 0, rest = random.x;
  uint chosen = 0;
  for (uint i = uint(random.y * stride); i < frame.light_count; i += stride) {
    const Light light = frame.lights.at[i];
    const Incident incident = incident_light(light, position);
    const float weight =
        peak(incident.irradiance) * (dot(n, incident.direction) + (light.type == kDirectional ? light.radius : 0));
    if (!(weight > 0)) continue;
    total += weight;
    const float share = weight / total;
    const bool taken = rest < share || chosen_weight == 0;
    rest = taken ? rest / share : (rest - share) / (1 - share);
    if (!taken) continue;
    chosen = i;
    chosen_weight = weight;
  }
  if (total == 0) return kNoLight;

  const Light light = frame.lights.at[chosen];
  const Incident incident = incident_light(light, position);
  const vec3 estimate = incident.irradiance * (total / chosen_weight * stride);
  const float depth = cap_depth(light);
  if (light.type != kDirectional || depth == 0) return LightSample(incident.direction, incident.distance, estimate, 0);
  return LightSample(axes_about(incident.direction) * in_cap(depth, to_fraction(draw(sequence))), kFar,
                     estimate / (1 - depth / 2), chosen == 0 ? 1 / (2 * kPi * depth) : 0);
}

float sky_density(LightTables tables, uint texel, vec3 direction) {
  const float texel_angle = 2 * kPi * kPi * max(length(direction.xz), 1e-6) / (tables.sky_size.x * tables.sky_size.y);
  return tables.sky_share * tables.sky_choices.at[texel].probability / texel_angle;
}

float sky_density(LightTables tables, vec3 direction) {
  const uvec2 texel = min(uvec2(max(panorama_uv(direction), 0) * tables.sky_size), tables.sky_size - 1);
  return sky_density(tables, texel.y * tables.sky_size.x + texel.x, direction);
}

LightSample sample_sky(LightTables tables, uint bits, vec2 random) {
  const uvec2 size = tables.sky_size;
  const uint texel = choose(tables.sky_choices, uvec2(0, size.x * size.y), bits).index;
  const vec3 direction = panorama_direction((vec2(texel % size.x, texel / size.x) + random) / size);
  const float density = sky_density(tables, texel, direction);
  return density > 0 ? LightSample(direction, kFar, sky(direction) / density, density) : kNoLight;
}

// Twice the triangle's area, towards its front.
vec3 area_vector(Triangle triangle) {
  return cross(triangle.corners[1] - triangle.corners[0], triangle.corners[2] - triangle.corners[0]) *
         frame.instances.at[triangle.instance].handedness;
}

bool shines_back_along(Triangle triangle, vec3 direction) {
  return (MATERIAL(triangle).flags & kDoubleSided) != 0 || dot(area_vector(triangle), direction) < 0;
}

float emitter_density(LightTables tables, Triangle triangle, uint index, vec3 direction, float distance) {
  const uvec2 range = tables.emitter_ranges.at[triangle.instance];
  if (range.y == 0) return 0;
  const float probability = tables.emitter_share * tables.emitter_choices.at[triangle.instance].probability *
                            tables.emitter_choices.at[range.x + index].probability;
  return probability * distance * distance / max(abs(dot(area_vector(triangle), direction)) / 2, 1e-30);
}

LightSample sample_emitters(LightTables tables, vec3 position, uint instance_bits, uvec2 bits) {
  const uint instance = choose(tables.emitter_choices, uvec2(0, tables.instance_count), instance_bits).index;
  const uvec2 range = tables.emitter_ranges.at[instance];
  if (range.y == 0) return kNoLight;
  // One pair of numbers picks both the triangle and the point, so that points spread evenly over the whole emitter.
  const Chosen chosen = choose(tables.emitter_choices, range, bits.x);
  const vec2 random = vec2(chosen.rest, to_fraction(bits).y);
  const Triangle triangle = load_triangle(instance, chosen.index);
  const Place place = exactly_at(sqrt(random.x) * vec2(random.y, 1 - random.y));
  const vec3 point = triangle.corners * place.weights, normal = unit_or(area_vector(triangle), vec3(0));
  const vec3 offset = lift(triangle, place, faceforward(normal, point - position, normal)) - position;
  const float distance = length(offset);
  const vec3 direction = offset / distance;
  const float density = emitter_density(tables, triangle, chosen.index, direction, distance);
  if (!(density > 0) || !shines_back_along(triangle, direction)) return kNoLight;

  vec3 radiance = MATERIAL(triangle).emissive *
                  read_map(MATERIAL(triangle).maps[kEmissiveMap], CORNERS(mat3x4, triangle, uv_sets), place).rgb *
                  read_neural_maps(triangle, place, kEmissiveMap, kEmissiveMap)[2].rgb;
  if (kHasAlpha) radiance *= coverage(triangle, place);
  return LightSample(direction, distance, radiance / density, density);
}

// The sky, or an emissive triangle.
LightSample sample_areas(LightTables tables, vec3 position, inout Sequence sequence) {
  if (tables.sky_share + tables.emitter_share == 0) return kNoLight;
  const uvec2 source = draw(sequence), point = draw(sequence);
  if (to_fraction(source).x < tables.sky_share) return sample_sky(tables, source.y, to_fraction(point));
  return sample_emitters(tables, position, source.y, point);
}

#endif
