// Soft shadows from the shadow atlas, after Fernando, "Percentage-Closer Soft Shadows" (2005). Depth is 1 when near.
#ifndef SHADOWS_GLSL
#define SHADOWS_GLSL
#include "render/passes/scene.glsl"

layout(binding = 0) uniform sampler2D shadow_depths;
layout(binding = 1) uniform sampler2DShadow shadow_test;

const int kSearchTaps = 10, kFilterTaps = 12;
const float kWidestPenumbra = 20;  // a radius, in texels
// A cascade's depths span the whole scene, so in a vast one their rounding is more than a texel is wide.
const float kDepthRounding = 2e-7;

// A directional light's cascades go from fine to coarse. The faces of a cube are +X, -X, +Y, -Y, +Z and -Z.
uint choose_shadow_view(Light light, vec3 position) {
  if (light.shadow_count == 6) {
    const vec3 offset = position - light.position;
    const int axis = abs(offset.x) == peak(abs(offset)) ? 0 : abs(offset.y) >= abs(offset.z) ? 1 : 2;
    return light.first_shadow + 2 * axis + (offset[axis] < 0 ? 1 : 0);
  }
  uint view = light.first_shadow;
  for (; view + 1 < light.first_shadow + light.shadow_count; ++view) {
    const vec4 clip = frame.shadow_views.at[view].clip_from_relative * vec4(position, 1);
    if (max(abs(clip.x), abs(clip.y)) < 0.95) break;
  }
  return view;
}

// A point of the receiver in clip space, and two steps in its plane that are each a texel as the light sees them.
struct Receiver {
  vec4 center;
  mat2x4 steps;
};

// The atlas coordinates and the receiver's depth, so many texels from its centre.
vec3 shadow_tap(ShadowView view, Receiver receiver, int tap, float turn, float distance) {
  const float angle = tap * kGoldenAngle + turn;
  const vec4 clip = receiver.center + receiver.steps * vec2(cos(angle), sin(angle)) * distance;
  const vec2 texel = clamp((clip.xy / clip.w + 1) / 2 * view.side, vec2(0.5), vec2(view.side - 0.5));
  return vec3((view.corner + texel) / vec2(textureSize(shadow_depths, 0)), clip.z / clip.w);
}

// The share of the light's disc that is seen from a point of a plane.
float light_visibility(Light light, vec3 position, vec3 face_normal, ivec2 pixel) {
  if (light.shadow_count == 0) return 1;
  const ShadowView view = frame.shadow_views.at[choose_shadow_view(light, position)];
  const bool parallel = light.type == kDirectional;
  const vec3 l = incident_light(light, position).direction;
  const float w = (view.clip_from_relative * vec4(position, 1)).w;
  if (w <= 0) return 1;
  const float texel = view.width * w / view.side;

  const vec3 across = unit_or(cross(l, abs(l.y) < 0.9 ? vec3(0, 1, 0) : vec3(1, 0, 0)), vec3(0)), up = cross(l, across);
  const vec3 slide = l / max(dot(l, face_normal), 0.1);
  const Receiver receiver =
      Receiver(view.clip_from_relative * vec4(position + face_normal * 1.5 * texel, 1) +
                   vec4(0, 0, parallel ? kDepthRounding : 0, 0),
               view.clip_from_relative * mat2x4(across - slide * dot(across, face_normal), 0,
                                                up - slide * dot(up, face_normal), 0) * texel);
  const float turn = frame.averaged ? 2 * kPi * gradient_noise(pixel, frame.noise_index) : 0;

  // A penumbra's radius, in texels, is this times the gap between the blocker's depth and the receiver's.
  const float spread = light.radius / texel * (parallel ? view.depth : w / view.depth);
  const float search = clamp(spread * (1 - receiver.center.z / w), 2, kWidestPenumbra);
  float gaps = 0, blockers = 0;
  [[dont_unroll]] for (int i = 0; i < kSearchTaps; ++i) {
    const vec3 tap = shadow_tap(view, receiver, i, turn, search * pow(i / (kSearchTaps - 1.0), 1.5));
    const float depth = textureLod(shadow_depths, tap.xy, 0).r;
    if (depth <= max(tap.z, 0)) continue;
    gaps += depth - tap.z;
    blockers += 1;
  }
  if (blockers == 0) return 1;

  const float radius = clamp(spread * gaps / blockers, 1, kWidestPenumbra);
  float lit = 0;
  [[dont_unroll]] for (int i = 0; i < kFilterTaps; ++i) {
    const vec3 tap = shadow_tap(view, receiver, i, turn, radius * sqrt((i + 0.5) / kFilterTaps));
    lit += textureLod(shadow_test, vec3(tap.xy, max(tap.z, 0)), 0);
  }
  return lit / kFilterTaps;
}

#endif
