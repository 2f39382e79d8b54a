// Surrounds a user's pointwise function: hides the prelude's plainer names, and gives CUDA the GLSL ones that it lacks.
#ifndef __CUDACC__
#extension GL_GOOGLE_cpp_style_line_directive : require
#elif !defined(TP_HAS_GLSL_NAMES)
#define TP_HAS_GLSL_NAMES
template <int = 0> float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
template <int = 0> float mix(float a, float b, float t) { return a + (b - a) * t; }
template <int = 0> float fract(float x) { return x - floorf(x); }
template <int = 0> float step(float edge, float x) { return x < edge ? 0.0f : 1.0f; }
template <int = 0> float sign(float x) { return float(x > 0.0f) - float(x < 0.0f); }
template <int = 0> float inversesqrt(float x) { return rsqrtf(x); }
template <int = 0> float smoothstep(float low, float high, float x) {
  const float t = clamp((x - low) / (high - low), 0.0f, 1.0f);
  return t * t * (3.0f - 2.0f * t);
}
#endif
#include <generated/rename>
#include <generated/user>
#include <generated/restore>
