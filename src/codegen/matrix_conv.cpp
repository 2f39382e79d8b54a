// The language-neutral half of a tensor-core convolution.
#include "codegen/matrix_conv.h"

#include <algorithm>

#include "base/half.h"

namespace tensorpass::compiler {
namespace {

Expr counter(Code& code, const char* name, int64_t count) { return code.variable(name, ExprType::Int, {0, count - 1}); }

Expr image_of(Code& code, const ConvForm& form) {
  return counter(code, "image", std::max<int64_t>(form.images.constant().value_or(INT32_MAX), 1));
}

}  // namespace

MatrixConv::MatrixConv(KernelFrame& kernel_frame, const Tiling& chosen, bool reversed)
    : frame(kernel_frame),
      tiling(chosen),
      form(fold_rows(frame.step.conv.value(), tiling.row_fold)),
      matrices(accumulator_units(tiling.outputs)),
      groups_(output_groups(form, tiling)),
      reversed_(reversed) {
  int first_stage = 0;
  for (const Segment& segment : make_segments(form, tiling.stage_planes)) {
    const ConvSource& source = form.sources[segment.source];
    const std::array windows{axis_window(source.axes[0], tiling.outputs.phases[0]),
                             axis_window(source.axes[1], tiling.outputs.phases[1])};
    segments.push_back({segment, first_stage, windows,
                        staged_tile(source, {windows[0].size, windows[1].size}, segment.planes, tiling),
                        make_schedule(form, source, segment.planes, tiling.outputs)});
    first_stage += segment.stages;
  }
}

Dim MatrixConv::tiles_along(int axis) const {
  return ceil_div(form.sites(axis), axis == 0 ? tiling.rows() : tiling.columns);
}

Dim MatrixConv::tiles() const { return form.images * tiles_along(0) * tiles_along(1); }

Expr MatrixConv::group_along(Code& code, int axis) const {
  Expr group = counter(code, "group", groups());
  for (int inner = 0; inner < axis; ++inner) group = group / groups_[inner];
  return group % groups_[axis];
}

FragmentWeights MatrixConv::weights(const StagedSegment& segment, int stage, const Fragment& fragment, int group,
                                    int plane_warp) const {
  const ConvSource& source = form.sources[segment.source];
  const Pair phase_group{group % groups_[0], group / groups_[0] % groups_[1]};
  const int first_plane = (group / (groups_[0] * groups_[1]) * tiling.plane_warps + plane_warp) * tiling.outputs.planes;

  FragmentWeights result{};
  const std::vector<Unit>& units = matrices[fragment.matrix];
  for (int u = 0; u < std::ssize(units); ++u) {
    const Pair phase{phase_group[0] * tiling.outputs.phases[0] + units[u].phase[0],
                     phase_group[1] * tiling.outputs.phases[1] + units[u].phase[1]};
    for (int c = 0; c < tiling.outputs.cells_per_step && fragment.cells[c].used; ++c) {
      const SourceCell& cell = fragment.cells[c];
      const std::vector<int> taps = form.taps_at(
          source, phase,
          {segment.windows[0].origins[phase_group[0]] + cell.y, segment.windows[1].origins[phase_group[1]] + cell.x});
      const int first_input = (segment.first_plane + stage * segment.planes + cell.plane) * kCellChannels;
      const int inputs = taps.empty() ? 0 : std::min(kCellChannels, source.channels - first_input);
      for (int output = 0; output < kCellChannels; ++output) {
        for (int input = 0; input < inputs; ++input) {
          const float* kernel = form.kernel(phase, (first_plane + units[u].plane) * kCellChannels + output,
                                            source.first_channel + first_input + input);
          if (kernel == nullptr) continue;
          float sum = 0;
          for (const int tap : taps) sum += kernel[tap];
          result[u * kCellChannels + output][c * kCellChannels + input] = to_half(sum);
        }
      }
    }
  }
  return result;
}

std::string MatrixConv::constants() const {
  return declare({{"kGroups", groups()},
                  {"kPlaneWarps", tiling.plane_warps},
                  {"kWarps", tiling.warps()},
                  {"kWarpRows", tiling.warp_rows},
                  {"kColumns", tiling.columns},
                  {"kMatrices", static_cast<int>(matrices.size())}});
}

std::string MatrixConv::constants(const StagedSegment& segment) {
  return declare({{"kFirstStage", segment.first_stage},
                  {"kSegmentStages", segment.stages},
                  {"kPlanes", segment.planes},
                  {"kPixels", segment.tile.pixels()},
                  {"kPixelStride", segment.tile.pixel_stride},
                  {"kPitch", segment.tile.pitch()},
                  {"kRun", segment.tile.run},
                  {"kStepX", segment.tile.step[1]},
                  {"kSiteRowStride", segment.tile.site_row_stride()}});
}

std::string MatrixConv::count_tiles() const {
  Code code;
  code.statement("tiles = {0}", {frame.extent(code, tiles())});
  return code.print();
}

std::string MatrixConv::locate_tile() const {
  Code code;
  const Expr forward = code.variable("tile", ExprType::Int, kNotNegative);
  const Expr backward = frame.extent(code, tiles()) - 1 - forward;
  const Expr tile = code.call("{0} != 0 ? {1} : {2}", ExprType::Int,
                              {frame.setting(code, reversed_ ? 1 : 0), backward, forward}, kNotNegative);
  const Coords at = Access(frame, code, false).unflatten(tile, {form.images, tiles_along(0), tiles_along(1)});
  code.statement("image = {0}", {at[0]});
  code.statement("site_y = {0}", {at[1] * tiling.rows()});
  code.statement("site_x = {0}", {at[2] * tiling.columns});
  return code.print();
}

std::string MatrixConv::locate_source(const StagedSegment& segment) const {
  Code code;
  Lowering lowering(frame, code, true);
  const ConvSource& source = form.sources[segment.source];
  const Shape& input = frame.graph[frame.graph[frame.step.anchor.value()].inputs[0]].shape;

  Mapped mapped{{image_of(code, form), code.integer(0)}, code.boolean(true)};
  for (int axis = 0; axis < 2; ++axis) {
    const std::vector<int>& origins = segment.windows[axis].origins;
    Expr origin = code.integer(origins[0]);
    for (int group = 1; group < std::ssize(origins); ++group) {
      origin = select(group_along(code, axis) < group, origin, code.integer(origins[group]));
    }
    const ConvAxis& along = source.axes[axis];
    const Expr site = counter(code, axis == 0 ? "site_y" : "site_x", INT32_MAX);
    const Expr offset = counter(code, axis == 0 ? "row" : "column", INT32_MAX);
    const Expr position = (site * along.step + origin + offset) * along.scale + along.shift;
    const Expr extent = frame.extent(code, input[2 + axis]);
    mapped.at.push_back(source.clamp ? clamp_index(position, extent) : position);
    if (!source.clamp) mapped.inside = mapped.inside & within(position, extent);
  }
  for (const ValueId view : source.views) {
    const Mapped inner = lowering.map(frame.graph[view], mapped.at);
    mapped = {inner.at, mapped.inside & inner.inside};
  }

  const Storage& storage = frame.plan.storages[source.storage];
  const Expr plane =
      counter(code, "stage", segment.stages) * segment.planes + (source.first_plane + segment.first_plane);
  code.statement("source = {0}", {frame.tensor(code, source.storage)});
  code.statement("index = {0}", {lowering.access.cell_index(storage, mapped.at[0], plane, mapped.at[2], mapped.at[3])});
  code.statement("inside = {0}", {mapped.inside});
  code.statement("plane_cells = {0}", {frame.extent(code, storage.plane_cells())});
  return code.print();
}

std::vector<OutputCell> MatrixConv::output_cells(Expr plane) const {
  Code& code = *plane.code;
  const Expr warp = group_along(code, 2) * tiling.plane_warps + counter(code, "plane_warp", tiling.plane_warps);
  std::vector<OutputCell> cells;
  for (const Store& store : frame.step.stores) {
    const Pair pool = store.pooled ? form.sink.pool : Pair{1, 1};
    for (int y = 0; y < tiling.outputs.phases[0] / pool[0]; ++y) {
      for (int x = 0; x < tiling.outputs.phases[1] / pool[1]; ++x) {
        cells.push_back({&store, {y, x}, warp * tiling.outputs.planes + plane});
      }
    }
  }
  return cells;
}

Expr MatrixConv::cell_coordinate(const OutputCell& cell, int axis, Expr site) const {
  const int per_site = form.phases[axis] / (cell.store->pooled ? form.sink.pool[axis] : 1);
  return site * per_site + group_along(*site.code, axis) * tiling.outputs.phases[axis] + cell.phase[axis];
}

Expr MatrixConv::output_value(Lowering& lowering, const OutputCell& cell, Expr lane, Expr y, Expr x,
                              const std::function<Expr(Pair)>& accumulator) const {
  Code& code = *lane.code;
  const Expr channel = cell.plane * kCellChannels + lane;
  Coords at{image_of(code, form), channel, cell_coordinate(cell, 0, y), cell_coordinate(cell, 1, x)};
  if (form.packed) {
    const int64_t block = form.sink.shuffle.block;
    at = {at[0], channel / (block * block), at[2] * block + channel / block % block, at[3] * block + channel % block};
  }
  lowering.anchor = [&](const Coords& pixel) {
    if (!cell.store->pooled) return accumulator(cell.phase);
    // Along an axis whose extent is 1, broadcasting has put the only site, 0, in place of the variable.
    const auto phase = [&](int axis, Expr site) {
      const Expr place = pixel[2 + axis];
      return static_cast<int>((place.constant() ? place : place - site * form.phases[axis]).constant().value());
    };
    return accumulator({phase(0, y), phase(1, x)});
  };
  const Expr value = lowering.value(cell.store->value, at);
  return form.channels % kCellChannels == 0 ? value : select(channel < form.channels, value, code.real(0));
}

std::pair<Expr, Expr> MatrixConv::output_place(Access& access, const OutputCell& cell, Expr y, Expr x) const {
  Code& code = *y.code;
  const Storage& storage = frame.plan.storages[cell.store->destination];
  const Expr row = cell_coordinate(cell, 0, y);
  const Expr column = cell_coordinate(cell, 1, x);
  const Expr exists = (cell.plane < form.planes()) &
                      (row < frame.extent(code, ceil_div(storage.shape[2], storage.block))) &
                      (column < frame.extent(code, ceil_div(storage.shape[3], storage.block)));
  return {access.cell_index(storage, image_of(code, form), cell.plane, row, column), exists};
}

}  // namespace tensorpass::compiler
