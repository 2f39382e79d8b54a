// Holds levels to a budget of FLIP: one that would look too different where it takes over is put off until it is
// smaller.
#pragma once

#include <functional>
#include <set>

#include "kit/device.h"
#include "studio/bake/mesh/subjects.h"

namespace studio::lod {

// For a scene that has the subjects' levels, with each proxy after its members. Raises their errors, and drops those
// that are then of no use or not worth their memory. `report` is told how many subjects have been measured, and of how
// many. Gives the nodes of those.
std::set<uint32_t> calibrate(const kit::Device& device, render::Scene& scene, std::span<const Subject> subjects,
                             float budget, const std::function<void(size_t done, size_t total)>& report);

}  // namespace studio::lod
