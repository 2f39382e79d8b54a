// A first light, found by least squares for each of many sun directions, so that descent starts in the right valley.
#pragma once

#include "studio/diff/problem.h"

namespace studio {

struct FoundLight {
  Light light;
  float error = 0;     // the root mean square, in the targets' units
  float coverage = 0;  // the share of all normals that some pixel comes near
};

// The samples and the targets are of the same pixels, and the surface is taken to be matte.
FoundLight search_light(std::span<const Sample> samples, std::span<const Target> targets, const Occlusion& occlusion,
                        float exposure);

}  // namespace studio
