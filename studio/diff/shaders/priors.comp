// What is asked of the light besides matching the photos, with its gradient. One group of 64 threads.
//
// Nine harmonics hold 99% of a sun's irradiance, so the photos alone hardly tell the two apart. The ambient term
// therefore pays for being directional, which leaves that to the sun; it pays for being negative, so that it cannot
// cancel a sun that is too strong; and the sun pays for its strength, so that an overcast sky gets none.
// Both pay a little for colour, which settles a channel that the object hardly reflects. On video, the light pays for
// leaving its anchor.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "problem.glsl"

layout(local_size_x = 64) in;

const vec3 kRoughnessOfBand = vec3(0, 1, 3);
// Negative irradiance is impossible, while a sharp light's first harmonics do ring below zero.
const float kIrradianceFactor = 30;

void add_negative_light(vec3 direction) {
  const float basis[9] = harmonics(direction);
  vec3 radiance = vec3(0), irradiance = vec3(0);
  [[unroll]] for (int k = 0; k < 9; ++k) {
    radiance += basis[k] * parameter3(kAmbient + 3 * k);
    irradiance += basis[k] * kCosineLobe[kBand[k]] / kPi * parameter3(kAmbient + 3 * k);
  }
  radiance = min(radiance, 0);
  irradiance = min(irradiance, 0);
  const float weight = problem.negative_weight / 64;
  add(loss_slot(kPriorLoss, 0), weight * (dot(radiance, radiance) + kIrradianceFactor * dot(irradiance, irradiance)));
  [[unroll]] for (int k = 0; k < 9; ++k) {
    const vec3 slope = radiance + kIrradianceFactor * kCosineLobe[kBand[k]] / kPi * irradiance;
    add(kAmbient + 3 * k, 2 * weight * basis[k] * slope);
  }
}

void add_own_terms(uint index) {
  const float value = parameter(index), drift = value - problem.anchor.at[index];
  const float squared = index < kSun ? problem.smooth_weight * kRoughnessOfBand[kBand[index / 3]] : 0;
  const float linear = index >= kSun && index < kToSun ? problem.sun_weight : 0;
  const float tint = index < kToSun ? value - sum(parameter3(index / 3 * 3)) / 3 : 0;
  add(loss_slot(kPriorLoss, 0),
      (squared * value + linear) * value + problem.tint_weight * tint * tint + problem.anchor_weight * drift * drift);
  add_alone(index, 2 * (squared * value + problem.tint_weight * tint + problem.anchor_weight * drift) + linear);
}

void main() {
  const uint thread = gl_LocalInvocationIndex;
  const float y = 1 - (2 * thread + 1) / 64.0, angle = 2.39996323 * thread;
  add_negative_light(vec3(sqrt(1 - y * y) * cos(angle), y, sqrt(1 - y * y) * sin(angle)));
  if (thread < kLightParameters) add_own_terms(thread);
}
