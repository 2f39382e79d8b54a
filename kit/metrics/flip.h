// FLIP: how much each pixel is seen to change when two images are shown in turn, from 0 to 1.
//
// Andersson et al., "FLIP: A Difference Evaluator for Alternating Images" (2020) and "Visualizing Errors in Rendered
// High Dynamic Range Images" (2021).
#pragma once

#include "kit/metrics/plane.h"

namespace kit {

// A 4K screen that is 0.7 m wide, seen from 0.7 m.
constexpr double kDefaultPixelsPerDegree = 67.02064327658226;

// Both take finite linear RGB of one size. This one clamps it to the range 0 to 1.
Plane ldr_flip(const RgbPlanes& reference, const RgbPlanes& test, double pixels_per_degree = kDefaultPixelsPerDegree);
// The worst ldr_flip, after an ACES curve, over the exposures that the reference's brightness calls for.
Plane hdr_flip(const RgbPlanes& reference, const RgbPlanes& test, double pixels_per_degree = kDefaultPixelsPerDegree);

}  // namespace kit
