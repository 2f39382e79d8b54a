// Holds levels to a budget of FLIP: one that would look too different where it takes over is put off until it is
// smaller.
#pragma once

#include <functional>

#include "kit/device.h"
#include "studio/bake/mesh/subjects.h"

namespace studio::lod {

// For a scene that has the subjects' levels. Raises their errors, and drops those that are then of no use. `report` is
// told how many subjects have been measured, and of how many.
void calibrate(const kit::Device& device, render::Scene& scene, std::span<const Subject> subjects, float budget,
               const std::function<void(size_t done, size_t total)>& report);

}  // namespace studio::lod
