// What light files say about themselves, which their reader and their writers share.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace studio {

constexpr std::string_view kLightFormat = "tensorpass-light";
constexpr std::string_view kTrackFormat = "tensorpass-track";
constexpr int kFormatVersion = 1;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kConventions{{
    {"axes", "right-handed, +Y up, cameras look along -Z"},
    {"color_space", "linear Rec. 709"},
    {"harmonics", "radiance, orthonormal, positive multiples of 1, y, z, x, xy, yz, 3zz-1, xz, xx-yy"},
}};

}  // namespace studio
