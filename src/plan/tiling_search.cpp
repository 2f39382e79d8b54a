// Lists the tilings that each core can run, and keeps a varied few of the best.
#include <algorithm>
#include <map>

#include "plan/cost_model.h"
#include "plan/tiling.h"

namespace tensorpass::compiler {
namespace {

constexpr size_t kMostTilings = 48;
constexpr int kMostPerFamily = 4;
constexpr int kLeastAccumulators = 32, kMostAccumulators = 128;  // per thread
constexpr int kMostPhases = 64, kMostWindow = 256;

struct Candidate {
  Tiling tiling;
  double clocks = 0;
};

// The deepest shape that is made of whole cells; of those the narrowest, which pads channels least and is no slower.
std::optional<MatrixShape> choose_matrix(const Target& target) {
  std::vector<MatrixShape> shapes = target.matrix_shapes;
  std::erase_if(shapes, [&](const MatrixShape& shape) {
    return (shape.n != 8 && shape.n != 16) || (shape.k != 8 && shape.k != 16) || target.subgroup_size % shape.m != 0;
  });
  if (shapes.empty()) return std::nullopt;
  return std::ranges::min(shapes, {}, [](const MatrixShape& shape) { return std::array{-shape.k, shape.n, -shape.m}; });
}

class TilingSearch {
 public:
  TilingSearch(const Target& target, std::span<const int64_t> symbols) : target_(target), symbols_(symbols) {}

  void try_form(const ConvForm& form) {
    if (target_.language == Language::Cuda) {
      try_outputs(form, {});
      try_outputs(fold_rows(form, 2), {.row_fold = 2});
      return;
    }
    if (const std::optional<MatrixShape> matrix = choose_matrix(target_)) {
      const WarpOutputs outputs{
          .units_per_matrix = matrix->n / 8, .cells_per_step = matrix->k / 8, .adjacent_cells = true};
      try_outputs(form, {.core = ConvCore::CooperativeMatrix, .outputs = outputs, .matrix = *matrix});
    }
  }

  // A family shares everything but the sizes of its tiles and stages.
  std::vector<Tiling> best() {
    std::ranges::stable_sort(candidates_, {}, &Candidate::clocks);
    std::vector<Tiling> tilings;
    std::map<std::array<int, 7>, int> families;
    for (const auto& [tiling, clocks] : candidates_) {
      const WarpOutputs& outputs = tiling.outputs;
      const std::array family{static_cast<int>(tiling.core),
                              static_cast<int>(tiling.weights),
                              tiling.row_fold,
                              outputs.phases[0],
                              outputs.phases[1],
                              outputs.planes,
                              tiling.plane_warps};
      if (++families[family] <= kMostPerFamily) tilings.push_back(tiling);
      if (tilings.size() == kMostTilings) break;
    }
    return tilings;
  }

 private:
  bool glsl() const { return target_.language == Language::Glsl; }

  void try_outputs(const ConvForm& form, Tiling tiling) {
    const bool pooled = form.sink.pool != Pair{1, 1};
    for (int y = 1; y <= form.phases[0]; ++y) {
      for (int x = 1; x <= form.phases[1]; ++x) {
        if (form.phases[0] % y != 0 || form.phases[1] % x != 0) continue;
        if ((pooled && x != form.phases[1]) || ((pooled || tiling.row_fold > 1) && y != form.phases[0])) continue;
        for (const int planes : {1, 2, 3, 4, 5, 6, 8}) {
          tiling.outputs.phases = {y, x};
          tiling.outputs.planes = planes;
          const int units = y * x * planes;
          const bool whole_matrices = (glsl() ? planes : units) % tiling.outputs.units_per_matrix == 0;
          if (whole_matrices && units <= 8 && planes <= form.planes() + 1) try_stages(form, tiling);
        }
      }
    }
  }

  void try_stages(const ConvForm& form, Tiling tiling) {
    const int most_planes = std::ranges::max_element(form.sources, {}, &ConvSource::planes)->planes();
    for (const int planes : {1, 2, 3, 4, 6, 8}) {
      tiling.stage_planes = std::min(planes, most_planes);
      const ConvWork work = count_work(form, tiling);
      if (glsl()) {
        try_glsl_tiles(work, tiling);
      } else {
        try_cuda_tiles(work, tiling);
      }
      if (planes >= most_planes) break;
    }
  }

  ConvWork count_work(const ConvForm& form, const Tiling& tiling) const {
    ConvWork work{.form = &form,
                  .typical_sites = {form.images.evaluate(symbols_), form.sites(0).evaluate(symbols_),
                                    form.sites(1).evaluate(symbols_)}};
    for (const Segment& segment : make_segments(form, tiling.stage_planes)) {
      const ConvSource& source = form.sources[segment.source];
      const Schedule schedule = make_schedule(form, source, segment.planes, tiling.outputs);
      work.segments.push_back({.segment = segment,
                               .window = {axis_window(source.axes[0], tiling.outputs.phases[0]).size,
                                          axis_window(source.axes[1], tiling.outputs.phases[1]).size},
                               .steps = static_cast<int>(schedule.steps.size()),
                               .products = schedule.products,
                               .fragments = static_cast<int>(schedule.fragments.size()),
                               .step_columns = schedule.steps.back().column + 1});
    }
    return work;
  }

  void try_cuda_tiles(const ConvWork& work, Tiling tiling) {
    for (const WeightSupply weights : {WeightSupply::Resident, WeightSupply::Streamed}) {
      tiling.weights = weights;
      tiling.core = ConvCore::Mma;
      for (const Pair warps : {Pair{1, 4}, {2, 2}, {3, 1}, {3, 2}, {4, 1}, {2, 4}, {4, 2}}) {
        if (!leaves_warps_idle(work, tiling, warps[0])) try_sizes(work, tiling, warps, {16, 32, 64});
      }
      if (!target_.wgmma) continue;
      tiling.core = ConvCore::Wgmma;
      for (const int warps : {4, 8}) {
        if (!leaves_warps_idle(work, tiling, warps / 2 + 1)) try_sizes(work, tiling, {warps, 1}, {8, 16, 24, 32, 64});
      }
    }
  }

  void try_glsl_tiles(const ConvWork& work, Tiling tiling) {
    for (const auto& [weights, prefetch] :
         {std::pair{WeightSupply::Staged, false}, {WeightSupply::Staged, true}, {WeightSupply::Streamed, false}}) {
      tiling.weights = weights;
      tiling.prefetch = prefetch;
      for (const Pair warps : {Pair{1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 2}, {2, 4}}) {
        if (leaves_warps_idle(work, tiling, warps[0])) continue;
        try_sizes(work, tiling, warps, {tiling.matrix.m, 2 * tiling.matrix.m});
      }
    }
  }

  static bool leaves_warps_idle(const ConvWork& work, const Tiling& tiling, int plane_warps) {
    return (plane_warps - 1) * tiling.outputs.planes >= work.form->planes();
  }

  void try_sizes(const ConvWork& work, Tiling tiling, Pair warps, std::initializer_list<int> widths) {
    const int lanes = glsl() ? target_.subgroup_size : 32;
    const int channels = tiling.outputs.phases[0] * tiling.outputs.phases[1] * tiling.outputs.planes * kCellChannels;
    tiling.plane_warps = warps[0];
    tiling.row_warps = warps[1];
    for (const int columns : widths) {
      for (const int rows : {1, 2, 3, 4, 6, 8, 12, 16}) {
        const int sites = rows * columns;
        const int accumulators = sites * channels / lanes;
        if ((accumulators < kLeastAccumulators && !target_.software) || accumulators > kMostAccumulators) continue;
        if (glsl() && sites % lanes != 0) continue;  // the epilogue takes a site per lane
        tiling.columns = columns;
        tiling.warp_rows = rows;
        if (const auto clocks = fit_and_estimate(work, target_, tiling)) candidates_.push_back({tiling, *clocks});
      }
    }
  }

  const Target& target_;
  std::span<const int64_t> symbols_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<Tiling> rank_tilings(const ConvForm& form, const Target& target, std::span<const int64_t> typical_symbols) {
  if (int64_t{form.phases[0]} * form.phases[1] > kMostPhases) return {};
  for (const ConvSource& source : form.sources) {
    for (const ConvAxis& axis : source.axes) {
      if (axis.step > kMostWindow || axis_window(axis, static_cast<int>(axis.taps.size())).size > kMostWindow)
        return {};
    }
  }
  TilingSearch search(target, typical_symbols);
  search.try_form(form);
  return search.best();
}

}  // namespace tensorpass::compiler
