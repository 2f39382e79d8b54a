// How a convolution is cut up among workgroups, warps and pipeline stages, and which cuts look fastest.
#pragma once

#include <string>
#include <vector>

#include "plan/conv_schedule.h"
#include "plan/target.h"

namespace tensorpass::compiler {

inline constexpr int kTypicalMultiprocessors = 64;  // for a device that does not say

enum class ConvCore : uint8_t { Mma, Wgmma, CooperativeMatrix };

enum class WeightSupply : uint8_t {
  Resident,  // CUDA: in registers, for all of a workgroup's tiles
  Streamed,  // from memory to registers, for each tile
  Staged,    // GLSL: through shared memory, with each stage's pixels
};

struct Tiling {
  ConvCore core = ConvCore::Mma;
  int row_fold = 1;  // see fold_rows
  WarpOutputs outputs;
  int plane_warps = 1, row_warps = 1;  // a workgroup's warps, along the output's planes and rows
  int warp_rows = 1, columns = 16;     // in sites
  int stage_planes = 2;                // of the source with the smallest step; the others stage fewer
  WeightSupply weights = WeightSupply::Streamed;

  // CUDA.
  int slots = 2;            // stages in shared memory at once
  int batch_fragments = 0;  // streamed fragments that are fetched together
  int workgroups_per_multiprocessor = 1;

  // GLSL.
  MatrixShape matrix;
  bool prefetch = false;  // the next stage waits in registers while this one is multiplied

  int warps() const { return plane_warps * row_warps; }
  int rows() const { return warp_rows * row_warps; }
  std::string describe() const;
};

// Equal pipeline stages over neighbouring planes of one source.
struct Segment {
  int source = 0;
  int first_plane = 0, planes = 0, stages = 0;
};

// A segment's pixels in shared memory. A row holds its columns in `step[1]` runs, so that neighbouring sites read
// neighbouring pixels.
struct StagedTile {
  Pair step;
  int rows = 0, run = 0;
  int pixel_stride = 1, plane_stride = 1;  // in cells
  int cells = 0;

  int pitch() const { return run * step[1]; }
  int pixels() const { return rows * pitch(); }
  int site_row_stride() const { return step[0] * pitch() * pixel_stride; }
  int offset(const SourceCell& cell) const {
    return cell.plane * plane_stride + (cell.y * pitch() + cell.x % step[1] * run + cell.x / step[1]) * pixel_stride;
  }
};

// In all of these, `form` has had the tiling's rows folded.
std::vector<Segment> make_segments(const ConvForm& form, int stage_planes);
StagedTile staged_tile(const ConvSource& source, Pair window, int planes, const Tiling& tiling);
// Workgroups that share a tile: along the phases in y and in x, and along the planes.
std::array<int, 3> output_groups(const ConvForm& form, const Tiling& tiling);

// GLSL: staged weights are a matrix with a row per output channel. An odd stride avoids bank conflicts.
int staged_weight_stride(int fragments, const Tiling& tiling);
// GLSL: the cells per site through which accumulators reach the epilogue; odd for the same reason.
int exchange_stride(const Tiling& tiling);

// The tilings that fit the target, best first by a cost model, and unlike each other. None if the window is too large.
std::vector<Tiling> rank_tilings(const ConvForm& form, const Target& target, std::span<const int64_t> typical_symbols);

}  // namespace tensorpass::compiler
