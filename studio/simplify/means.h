// The ways in which a shader is made cheaper.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace studio::simplify {

enum class Means : uint8_t { Samples, Mean, Drop, Half, Polynomial, Rate };
// As users spell them.
inline constexpr std::array<std::string_view, 6> kMeansNames{"samples", "mean", "drop", "half", "polynomial", "rate"};

}  // namespace studio::simplify
