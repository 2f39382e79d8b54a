// Fills in conv.comp: lays out the weights, and lists each stage's cooperative-matrix products.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "codegen/matrix_conv.h"
#include "embedded/conv_comp.h"
#include "embedded/conv_segment_comp.h"

namespace tensorpass::compiler {
namespace {

// Where a stage's weights lie, in cells. A fragment has a row for each output channel.
struct WeightLayout {
  int row_stride = 0, fragment_stride = 0, warp_stride = 0, cells = 0;
};

class GlslConv {
 public:
  explicit GlslConv(const MatrixConv& conv) : conv_(conv), tiling_(conv.tiling) {}

  KernelText generate(const Target& target) const {
    add_weights();
    const int threads = tiling_.warps() * target.subgroup_size;
    int shared_cells = threads * exchange_stride(tiling_);
    int weight_cells = 0;
    std::string segments;
    for (const StagedSegment& segment : conv_.segments) {
      const WeightLayout layout = weight_layout(segment);
      const std::string constants = MatrixConv::constants(segment) +
                                    declare({{"kFirstWeightCell", weight_cells}, {"kStageWeightCells", layout.cells}});
      segments += expand(embedded::conv_segment_comp, {{"constants", constants},
                                                       {"locate_source", conv_.locate_source(segment)},
                                                       {"products", products(segment, layout)}});
      weight_cells += layout.cells * segment.stages;
      shared_cells = std::max(shared_cells, segment.tile.cells + (staged() ? layout.cells : 0));
    }

    const std::string constants =
        fmt::format("#define PREFETCH {:d}\n#define STAGED_WEIGHTS {:d}\n", tiling_.prefetch, staged()) +
        conv_.constants() +
        declare({{"kM", tiling_.matrix.m},
                 {"kN", tiling_.matrix.n},
                 {"kK", tiling_.matrix.k},
                 {"kLanes", target.subgroup_size},
                 {"kPhases", tiling_.outputs.phases[0] * tiling_.outputs.phases[1]},
                 {"kExchangeStride", exchange_stride(tiling_)},
                 {"kGroupWeightCells", weight_cells},
                 {"kSharedCells", shared_cells}});
    const auto [channel_terms, site_terms] = finish();
    const Pieces pieces{
        {"constants", constants}, {"count_tiles", conv_.count_tiles()}, {"locate_tile", conv_.locate_tile()},
        {"segments", segments},   {"channel_terms", channel_terms},     {"finish", site_terms}};
    return {.name = "conv_coopmat",
            .source = conv_.frame.source(embedded::conv_comp, pieces),
            .threads = threads,
            .subgroup_size = target.subgroup_size,
            .shared_bytes = shared_cells * kCellBytes,
            .groups = linear_grid(conv_.tiles() * conv_.groups())};
  }

 private:
  bool staged() const { return tiling_.weights == WeightSupply::Staged; }

  WeightLayout weight_layout(const StagedSegment& segment) const {
    const auto fragments = static_cast<int>(segment.schedule.fragments.size());
    const int depth = tiling_.outputs.cells_per_step;
    const int rows = tiling_.matrix.n;
    if (!staged())
      return {depth, depth * rows, fragments * depth * rows, fragments * depth * rows * tiling_.plane_warps};
    const int stride = staged_weight_stride(fragments, tiling_);
    return {stride, depth, fragments * depth, stride * rows};
  }

  // [group][stage], as the kernel's first table.
  void add_weights() const {
    std::vector<uint16_t> table;
    for (int group = 0; group < conv_.groups(); ++group) {
      for (const StagedSegment& segment : conv_.segments) {
        for (int stage = 0; stage < segment.stages; ++stage) append_stage(table, segment, stage, group);
      }
    }
    conv_.frame.add_table(std::as_bytes(std::span(table)));
  }

  void append_stage(std::vector<uint16_t>& table, const StagedSegment& segment, int stage, int group) const {
    const WeightLayout layout = weight_layout(segment);
    const size_t first = table.size();
    table.resize(first + size_t{kCellChannels} * layout.cells);
    for (int warp = 0; warp < tiling_.plane_warps; ++warp) {
      for (int fragment = 0; fragment < std::ssize(segment.schedule.fragments); ++fragment) {
        const FragmentWeights weights =
            conv_.weights(segment, stage, segment.schedule.fragments[fragment], group, warp);
        for (int row = 0; row < tiling_.matrix.n; ++row) {
          const int cell = warp * layout.warp_stride + fragment * layout.fragment_stride + row * layout.row_stride;
          std::copy_n(weights[row].begin(), tiling_.matrix.k, &table[first + size_t{kCellChannels} * cell]);
        }
      }
    }
  }

  // Within a column, each matrix of pixels or weights is loaded once, at its first use.
  std::string products(const StagedSegment& segment, const WeightLayout& layout) const {
    const StagedTile& tile = segment.tile;
    const int runs = tiling_.columns / tiling_.matrix.m;
    const char* weights = staged() ? "staged, kWeightsAt"
                                   : "InCells(weights).at, kFirstWeightCell + (stage - PREFETCH) * kStageWeightCells";
    std::string text = "{\n";
    std::set<int> pixels_loaded;
    std::set<int> weights_loaded;
    int column = 0;
    for (const ScheduleStep& step : segment.schedule.steps) {
      if (std::exchange(column, step.column) != step.column) {
        text += "}\n{\n";
        pixels_loaded.clear();
        weights_loaded.clear();
      }
      for (const auto [matrix, fragment] : step.products) {
        if (weights_loaded.insert(fragment).second) {
          text +=
              fmt::format("WeightMatrix w{0}; coopMatLoad(w{0}, {1} + plane_warp * {2} + {3}, {4}, kColumnMajor);\n",
                          fragment, weights, layout.warp_stride, fragment * layout.fragment_stride, layout.row_stride);
        }
        for (int run = 0; run < tiling_.warp_rows * runs; ++run) {
          const int offset = tile.offset(step.cells[0]) + run / runs * tile.site_row_stride() +
                             run % runs * tiling_.matrix.m * tile.pixel_stride;
          if (pixels_loaded.insert(offset).second) {
            text += fmt::format(
                "PixelMatrix p{0}; coopMatLoad(p{0}, staged, first_pixel + {0}, kPixelStride, kRowMajor);\n", offset);
          }
          text +=
              fmt::format("acc[{0}][{1}] = coopMatMulAdd(p{2}, w{3}, acc[{0}][{1}]);\n", matrix, run, offset, fragment);
        }
      }
    }
    return text + "}\n";
  }

  // For site (y, x), in the planes of one matrix. The first part is the same for every site.
  std::pair<std::string, std::string> finish() const {
    Code code;
    Lowering lowering(conv_.frame, code, true);
    const int units = tiling_.outputs.units_per_matrix;
    const Expr matrix = code.variable("matrix", ExprType::Int, {0, tiling_.outputs.planes / units - 1});
    const Expr y = code.varying("y", ExprType::Int, kNotNegative);
    const Expr x = code.varying("x", ExprType::Int, kNotNegative);
    for (int unit = 0; unit < units; ++unit) {
      for (const OutputCell& cell : conv_.output_cells(matrix * units + unit)) {
        const auto value = [&](int lane) {
          return conv_.output_value(lowering, cell, code.integer(lane), y, x, [&](Pair phase) {
            const int sum = ((phase[0] * tiling_.outputs.phases[1] + phase[1]) * units + unit) * kCellChannels + lane;
            return code.varying(fmt::format("as_float(sums[{}][{}])", sum / 4, sum % 4), ExprType::Float);
          });
        };
        std::vector<Expr> values;
        values.reserve(kCellChannels);
        for (int lane = 0; lane < kCellChannels; ++lane) values.push_back(value(lane));
        const auto [index, exists] = conv_.output_place(lowering.access, cell, y, x);
        lowering.access.write_cell(cell.store->destination, index, values, exists);
      }
    }
    return code.print_hoisted();
  }

  const MatrixConv& conv_;
  const Tiling& tiling_;
};

}  // namespace

KernelText generate_glsl_conv(const MatrixConv& conv, const Target& target) { return GlslConv(conv).generate(target); }

}  // namespace tensorpass::compiler
