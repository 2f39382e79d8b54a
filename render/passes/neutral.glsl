// The default tone mapper.

// By the equations of the Khronos PBR Neutral specification.
vec3 neutral(vec3 color) {
  const float kF90 = 0.04, kKnee = 0.8 - kF90, kDesaturation = 0.15;
  const float least = min(color.r, min(color.g, color.b));
  color -= least <= 2 * kF90 ? least - least * least / (4 * kF90) : kF90;
  const float top = max(color.r, max(color.g, color.b));
  if (top <= kKnee) return color;
  const float shown = 1 - (1 - kKnee) * (1 - kKnee) / (top + 1 - 2 * kKnee);
  return mix(vec3(shown), color * shown / top, 1 / (kDesaturation * (top - shown) + 1));
}
