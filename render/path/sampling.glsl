// Random numbers, and directions drawn from them.
#ifndef SAMPLING_GLSL
#define SAMPLING_GLSL
#include "render/passes/brdf.glsl"
#include "render/passes/hash.glsl"

vec2 to_fraction(uvec2 bits) { return vec2(bits >> 8) / 16777216; }

// Each draw is the next pair of dimensions of one sample of an Owen-scrambled Sobol sequence, after Burley, "Practical
// Hash-based Owen Scrambling" (2020).
struct Sequence {
  uint seed, index;
};

Sequence for_pixel(Sequence picture, ivec2 pixel) {
  return Sequence(hash_bits(hash_bits(picture.seed) + uint(pixel.y << 16 | pixel.x)), picture.index);
}

// Each bit is flipped by a hash of the bits below it.
uint scramble(uint x, uint seed) {
  x += seed;
  x ^= x * 0x6c50b47cu;
  x ^= x * 0xb82f1e52u;
  x ^= x * 0xc7afe638u;
  return x ^ x * 0x8d22f6e6u;
}

uvec2 draw(inout Sequence sequence) {
  sequence.seed = hash_bits(sequence.seed + 0x9e3779b9u);
  const uint first = bitfieldReverse(scramble(bitfieldReverse(sequence.index), sequence.seed));
  uint second = first ^ (first & 0xaaaaaaaau) >> 1;  // Pascal's triangle, modulo 2
  second ^= (second & 0xccccccccu) >> 2;
  second ^= (second & 0xf0f0f0f0u) >> 4;
  second ^= (second & 0xff00ff00u) >> 8;
  second ^= second >> 16;
  return bitfieldReverse(uvec2(scramble(first, hash_bits(sequence.seed ^ 1)), scramble(second, hash_bits(sequence.seed ^ 2))));
}

// For a choice that needs no even spread. It differs after each draw.
uint loose_bits(Sequence sequence) { return hash_bits(sequence.seed ^ hash_bits(sequence.index)); }

// Right-handed, with the unit vector as z (Duff and others, 2017).
mat3 axes_about(vec3 z) {
  const float side = z.z < 0 ? -1 : 1, a = -1 / (side + z.z), b = z.x * z.y * a;
  return mat3(1 + side * z.x * z.x * a, side * b, -side * z.x, b, side + z.y * z.y * a, -z.y, z);
}

vec2 on_circle(float turn) { return vec2(cos(2 * kPi * turn), sin(2 * kPi * turn)); }

// Evenly over the cap about z whose height is `depth`.
vec3 in_cap(float depth, vec2 random) {
  const float drop = random.x * depth;
  return vec3(on_circle(random.y) * sqrt(max(drop * (2 - drop), 0)), 1 - drop);
}

vec3 cosine_direction(vec3 n, vec2 random) {
  return axes_about(n) * vec3(on_circle(random.y) * sqrt(random.x), sqrt(1 - random.x));
}

// Off one of the GGX normals that `v` can see (Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical Caps").
vec3 glossy_direction(float alpha, vec3 n, vec3 v, vec2 random) {
  const mat3 axes = axes_about(n);
  const vec3 stretch = vec3(alpha, alpha, 1), stretched = normalize(v * axes * stretch);
  return reflect(-v, axes * unit_or((in_cap(1 + stretched.z, random) + stretched) * stretch, vec3(0, 0, 1)));
}

float glossy_share(Lobes lobes) {
  return peak(lobes.specular) / max(peak(lobes.specular) + peak(lobes.diffuse), 1e-20);
}

// Per steradian, of choosing a lobe by glossy_share and a direction from it.
float scatter_density(Lobes lobes, vec3 n, vec3 v, vec3 l) {
  const float nv = dot(n, v);
  const float glossy = ggx_distribution(lobes.alpha, n, unit_or(v + l, n)) /
                       (2 * (nv + sqrt(mix(nv * nv, 1, lobes.alpha * lobes.alpha))));
  return mix(max(dot(n, l), 0) / kPi, glossy, glossy_share(lobes));
}

#endif
