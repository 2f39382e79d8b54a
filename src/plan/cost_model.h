// Fits a tiling to a device's registers and shared memory, and estimates its time.
#pragma once

#include <optional>
#include <vector>

#include "plan/tiling.h"

namespace tensorpass::compiler {

// The counts of a segment that do not depend on the size of the tile.
struct SegmentWork {
  Segment segment;
  Pair window;
  int steps = 0, products = 0, fragments = 0;
  int step_columns = 0;  // runs of steps that differ only in y
};

struct ConvWork {
  const ConvForm* form = nullptr;  // with its rows folded
  std::vector<SegmentWork> segments;
  std::array<int64_t, 3> typical_sites;  // images, rows, columns
};

// Completes `tiling` with its pipeline's depth and occupancy, and returns clock cycles; or nothing if it does not fit.
std::optional<double> fit_and_estimate(const ConvWork& work, const Target& target, Tiling& tiling);

}  // namespace tensorpass::compiler
