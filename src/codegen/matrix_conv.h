// What the CUDA and GLSL tensor-core convolutions share: their stages, weights, source addresses and epilogue.
//
// The generated pieces use these names of the cores: group, plane_warp, image, site_y and site_x (the tile's first
// site), and in a loader also stage, row and column.
#pragma once

#include <functional>

#include "codegen/lowering.h"

namespace tensorpass::compiler {

struct StagedSegment : Segment {
  int first_stage = 0;
  std::array<AxisWindow, 2> windows;
  StagedTile tile;
  Schedule schedule;
};

// A matrix of weights as fp16 bits: [8 * unit + channel][8 * cell + channel].
using FragmentWeights = std::array<std::array<uint16_t, 16>, 16>;

// One cell that a warp stores for each site.
struct OutputCell {
  const Store* store = nullptr;
  Pair phase;  // among the warp's, after pooling
  Expr plane;  // in the whole output
};

class MatrixConv {
 public:
  // With `reversed`, tiles run from last to first.
  MatrixConv(KernelFrame& kernel_frame, const Tiling& chosen, bool reversed);

  KernelFrame& frame;
  const Tiling tiling;
  const ConvForm form;
  const std::vector<std::vector<Unit>> matrices;
  std::vector<StagedSegment> segments;

  int groups() const { return groups_[0] * groups_[1] * groups_[2]; }
  int stages() const { return segments.back().first_stage + segments.back().stages; }
  Dim tiles() const;
  FragmentWeights weights(const StagedSegment& segment, int stage, const Fragment& fragment, int group,
                          int plane_warp) const;

  std::string constants() const;
  static std::string constants(const StagedSegment& segment);
  // Sets `tiles`.
  std::string count_tiles() const;
  // Sets image, site_y and site_x from `tile`.
  std::string locate_tile() const;
  // Sets source, index, inside and plane_cells.
  std::string locate_source(const StagedSegment& segment) const;

  // The cells of the warp's plane `plane`.
  std::vector<OutputCell> output_cells(Expr plane) const;
  // Channel `lane` of the cell, at site (y, x). `accumulator` gives the sum for one of the warp's phases.
  Expr output_value(Lowering& lowering, const OutputCell& cell, Expr lane, Expr y, Expr x,
                    const std::function<Expr(Pair)>& accumulator) const;
  // The cell's index in its storage, and whether there is such a cell.
  std::pair<Expr, Expr> output_place(Access& access, const OutputCell& cell, Expr y, Expr x) const;

 private:
  // The workgroup's place along the phases in y (0) or x (1), or along the planes (2).
  Expr group_along(Code& code, int axis) const;
  Expr cell_coordinate(const OutputCell& cell, int axis, Expr site) const;
  Dim tiles_along(int axis) const;

  std::array<int, 3> groups_;
  bool reversed_;
};

KernelText generate_cuda_conv(const MatrixConv& conv, const Target& target);
KernelText generate_glsl_conv(const MatrixConv& conv, const Target& target);

}  // namespace tensorpass::compiler
