// glTF's metallic-roughness material, with the light that scatters more than once put back as in Fdez-Aguera, "A
// Multiple-Scattering Microfacet Model for Real-Time Image-based Lighting" (2019). A white surface loses nothing.
#ifndef BRDF_GLSL
#define BRDF_GLSL
#include "render/passes/scene.glsl"

const float kLeastRoughness = 0.03;

struct Finish {
  vec3 base_color;
  float metallic, roughness, specular;
};

// A surface as seen from one direction. Under even light, it reflects diffuse + specular.
struct Lobes {
  vec3 diffuse, specular;
  vec3 f0, f90;  // the specular lobe's weight square on and at grazing angles
  float alpha;
};

// How much more than `single` comes back when later bounces are counted.
vec3 scattering_gain(vec3 f0, vec3 f90, float single) { return 1 / (1 - mix(f0, f90, 1.0 / 21) * (1 - single)); }

Lobes lobes_of(Finish finish, float nv) {
  const float roughness = clamp(finish.roughness, kLeastRoughness, 1);
  const vec2 side = vec2(textureSize(reflectance_table, 0));
  const vec2 shares =
      textureLod(reflectance_table, (vec2(sqrt(saturate(nv)), roughness) * (side - 1) + 0.5) / side, 0).xy;
  const float single = shares.x + shares.y;
  const float coat = scattering_gain(vec3(0.04), vec3(1), single).x * finish.specular;
  const vec3 metal = scattering_gain(finish.base_color, vec3(1), single);

  Lobes lobes;
  lobes.f0 = mix(vec3(0.04 * coat), finish.base_color * metal, finish.metallic);
  lobes.f90 = mix(vec3(coat), metal, finish.metallic);
  lobes.specular = lobes.f0 * shares.x + lobes.f90 * shares.y;
  lobes.diffuse = finish.base_color * (1 - finish.metallic) * (1 - coat * (0.04 * shares.x + shares.y));
  lobes.alpha = roughness * roughness;
  return lobes;
}

float ggx_distribution(float alpha, vec3 n, vec3 h) {
  const vec3 sine = cross(n, h);  // 1 - cos^2 would cancel
  return square(alpha / (dot(sine, sine) + square(dot(n, h) * alpha))) / kPi;
}

// Smith's height-correlated masking and shadowing, over 4 nv nl.
float ggx_visibility(float alpha, float nv, float nl) {
  return 0.5 / (nl * sqrt(mix(nv * nv, 1, alpha * alpha)) + nv * sqrt(mix(nl * nl, 1, alpha * alpha)));
}

// The BRDF times the cosine, for unit vectors towards the viewer and the light.
vec3 scatter(Lobes lobes, vec3 n, vec3 v, vec3 l) {
  const float nv = max(dot(n, v), 1e-4), nl = dot(n, l);
  if (nl <= 0) return vec3(0);
  const vec3 h = unit_or(v + l, n);
  const float grazing = saturate(1 - dot(v, h));
  const vec3 fresnel = mix(lobes.f0, lobes.f90, grazing * square(square(grazing)));
  return (lobes.diffuse / kPi + fresnel * ggx_distribution(lobes.alpha, n, h) * ggx_visibility(lobes.alpha, nv, nl)) *
         nl;
}

#endif
