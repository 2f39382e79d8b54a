// The geometry that follows from a tiling.
#include "plan/tiling.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensorpass::compiler {

std::string Tiling::describe() const {
  constexpr std::array kCores{"mma", "wgmma", "coopmat"};
  constexpr std::array kSupplies{"resident", "streamed", "staged"};
  const std::string pipeline = core == ConvCore::CooperativeMatrix
                                   ? fmt::format("prefetch {:d}", prefetch)
                                   : fmt::format("slots {} workgroups {}", slots, workgroups_per_multiprocessor);
  return fmt::format("{} sites {}x{} fold {} phases {}x{} planes {} warps {}x{} stage {} {} {}",
                     kCores[static_cast<size_t>(core)], columns, rows(), row_fold, outputs.phases[1], outputs.phases[0],
                     outputs.planes, plane_warps, row_warps, stage_planes, kSupplies[static_cast<size_t>(weights)],
                     pipeline);
}

std::vector<Segment> make_segments(const ConvForm& form, int stage_planes) {
  const auto area = [](const ConvSource& source) { return source.axes[0].step * source.axes[1].step; };
  const int least_area = area(*std::ranges::min_element(form.sources, {}, area));
  std::vector<Segment> segments;
  for (int index = 0; index < std::ssize(form.sources); ++index) {
    const int total = form.sources[index].planes();
    const int planes = std::clamp(stage_planes * least_area / area(form.sources[index]), 1, total);
    segments.push_back({index, 0, planes, total / planes});
    if (const int rest = total % planes; rest > 0) segments.push_back({index, total - rest, rest, 1});
  }
  return segments;
}

StagedTile staged_tile(const ConvSource& source, Pair window, int planes, const Tiling& tiling) {
  StagedTile tile{.step = {source.axes[0].step, source.axes[1].step}};
  tile.rows = (tiling.rows() - 1) * tile.step[0] + window[0];
  tile.run = tiling.columns + (window[1] - 1) / tile.step[1];
  if (tiling.core == ConvCore::CooperativeMatrix) {
    // An odd stride avoids bank conflicts. One more cell lets the last pixel fill up a step.
    tile.pixel_stride = planes | 1;
    tile.cells = tile.pixels() * tile.pixel_stride + 1;
  } else {
    tile.plane_stride = tile.pixels();
    tile.cells = tile.pixels() * planes;
  }
  return tile;
}

std::array<int, 3> output_groups(const ConvForm& form, const Tiling& tiling) {
  return {form.phases[0] / tiling.outputs.phases[0], form.phases[1] / tiling.outputs.phases[1],
          divide_up(form.planes(), tiling.outputs.planes * tiling.plane_warps)};
}

int staged_weight_stride(int fragments, const Tiling& tiling) {
  return (fragments * tiling.outputs.cells_per_step * tiling.plane_warps) | 1;
}

int exchange_stride(const Tiling& tiling) {
  return tiling.outputs.phases[0] * tiling.outputs.phases[1] * tiling.matrix.n / 4 + 1;
}

}  // namespace tensorpass::compiler
