// The sRGB curve, between codes from 0 to 1 and linear light.
#pragma once

#include <cmath>

namespace kit {

template <typename Real>
Real srgb_to_linear(Real code) {
  return code <= Real(0.04045) ? code / Real(12.92) : std::pow((code + Real(0.055)) / Real(1.055), Real(2.4));
}

inline float linear_to_srgb(float light) {
  return light <= 0.0031308F ? light * 12.92F : 1.055F * std::pow(light, 1 / 2.4F) - 0.055F;
}

}  // namespace kit
