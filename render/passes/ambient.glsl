// Image-based lighting, by the split sum of Karis, "Real Shading in Unreal Engine 4" (2013).
#ifndef AMBIENT_GLSL
#define AMBIENT_GLSL
#include "render/passes/brdf.glsl"

// The sky as a mirror of that roughness shows it. A roughness of 1 gives the irradiance over pi.
vec3 blurred_sky(vec3 direction, float roughness) {
  if (frame.probe_lit) return probe_light(direction, mix(vec2(1), vec2(2.0 / 3, 0.25), roughness * roughness));
  // The last five levels rise from 0.1 to 1 by equal ratios. Before them, a level's texel is as wide as the lobe.
  const float octaves = log2(max(roughness, 1e-3) / 0.1);
  const float level = max(textureQueryLevels(reflection_maps) - 5 + octaves * (octaves < 0 ? 2 : 4 / log2(10)), 0);
  const vec2 uv = panorama_uv(direction);
  vec3 light = textureLod(reflection_maps, uv, level).rgb;
  // Within half a texel of a pole, the next texel is on its far side.
  const float beyond = 0.5 - min(uv.y, 1 - uv.y) * textureSize(reflection_maps, 0).y / exp2(level);
  if (beyond > 0) light = mix(light, textureLod(reflection_maps, uv + vec2(0.5, 0), level).rgb, beyond);
  return light * frame.environment_intensity;
}

// What the specular lobe gathers from the sky. Its occlusion is Lagarde's, from "Moving Frostbite to PBR" (2014).
vec3 reflected_sky(Lobes lobes, vec3 n, vec3 v, float occlusion) {
  const float open = saturate(pow(max(dot(n, v), 0) + occlusion, exp2(-16 * lobes.alpha - 1)) - 1 + occlusion);
  return open * blurred_sky(unit_or(mix(reflect(-v, n), n, lobes.alpha), n), sqrt(lobes.alpha));
}

#endif
