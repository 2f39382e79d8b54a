// The sRGB curve, between codes from 0 to 1 and linear light.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace kit {

template <typename Real>
Real srgb_to_linear(Real code) {
  return code <= Real(0.04045) ? code / Real(12.92) : std::pow((code + Real(0.055)) / Real(1.055), Real(2.4));
}

inline float linear_to_srgb(float light) {
  return light <= 0.0031308F ? light * 12.92F : 1.055F * std::pow(light, 1 / 2.4F) - 0.055F;
}

// NaN becomes 0.
inline float saturate(float value) { return value > 0 ? std::min(value, 1.0F) : 0; }
inline std::byte to_unorm8(float value) {
  return static_cast<std::byte>(static_cast<int>(saturate(value) * 510 + 1) / 2);
}

// Rounds light to the nearest 8-bit sRGB code. No bin is wide enough to hold two of the steps between codes.
class SrgbTable {
 public:
  SrgbTable() {
    for (size_t code = 0; code < steps_.size(); ++code) {
      steps_[code] = static_cast<float>(srgb_to_linear((static_cast<double>(code) + 0.5) / 255));
    }
    uint8_t code = 0;
    for (size_t bin = 0; bin <= kBins; ++bin) {
      if (static_cast<float>(bin) / kBins >= steps_[code]) ++code;
      codes_[bin] = code;
    }
  }

  uint8_t operator()(float light) const {
    const float value = saturate(light);
    const uint8_t code = codes_[static_cast<size_t>(value * kBins)];
    return value >= steps_[code] ? static_cast<uint8_t>(code + 1) : code;
  }

 private:
  static constexpr size_t kBins = 4096;
  std::array<float, 256> steps_{};  // where each code gives way to the next
  std::array<uint8_t, kBins + 1> codes_{};
};

}  // namespace kit
