// Pairs source cells into steps, and finds which products are needed and which share their weights.
#include "plan/conv_schedule.h"

#include <algorithm>
#include <map>

namespace tensorpass::compiler {
namespace {

// Names the weights at each place in a window, along one axis. Equal names mean equal weights in every workgroup, and
// 0 means none.
class WeightNames {
 public:
  WeightNames(const ConvForm& form, const ConvAxis& axis, int warp_phases) {
    const AxisWindow window = axis_window(axis, warp_phases);
    size_ = window.size;
    std::map<std::vector<int>, int> names{{{}, 0}};
    for (int phase = 0; phase < warp_phases; ++phase) {
      for (int at = 0; at < size_; ++at) {
        std::vector<int> key;
        for (int group = 0; group < std::ssize(window.origins); ++group) {
          const int full_phase = group * warp_phases + phase;
          const int channels = form.shuffles_phases() ? full_phase % form.sink.shuffle.block : 0;
          for (const Tap& tap : axis.taps[full_phase]) {
            if (tap.offset == window.origins[group] + at) key.insert(key.end(), {group, tap.kernel, channels});
          }
        }
        names_.push_back(names.try_emplace(std::move(key), static_cast<int>(names.size())).first->second);
      }
    }
  }

  int name(int phase, int at) const { return names_[phase * size_ + at]; }

  // The places that any phase reads.
  std::vector<int> places() const {
    std::vector<int> result;
    for (int at = 0; at < size_; ++at) {
      bool read = false;
      for (size_t i = at; i < names_.size(); i += size_) read = read || names_[i] != 0;
      if (read) result.push_back(at);
    }
    return result;
  }

 private:
  int size_ = 0;
  std::vector<int> names_;
};

using CellPair = std::array<SourceCell, 2>;

CellPair alone(const SourceCell& cell) { return {cell, {cell.plane, cell.y, cell.x, false}}; }

std::vector<CellPair> pair_cells(int planes, const std::vector<int>& ys, std::vector<int> xs, int step_x,
                                 const WarpOutputs& outputs) {
  // In the order of a staged row, which holds its columns in runs by x % step.
  std::ranges::stable_sort(xs, {}, [&](int x) { return x % step_x; });
  std::vector<SourceCell> columns;
  if (outputs.adjacent_cells) {
    for (const int x : xs) {
      for (int plane = 0; plane < planes; ++plane) columns.push_back({plane, 0, x});
    }
  } else {
    for (int plane = 0; plane < planes; plane += 2) {
      for (const int x : xs) {
        for (int p = plane; p < std::min(plane + 2, planes); ++p) columns.push_back({p, 0, x});
      }
    }
  }

  const auto can_pair = [&](const SourceCell& a, const SourceCell& b) {
    return outputs.cells_per_step == 2 && (!outputs.adjacent_cells || a.x == b.x || a.x + step_x == b.x);
  };
  const auto at = [](const SourceCell& column, int y) { return SourceCell{column.plane, y, column.x}; };
  const bool pairs_rows = outputs.cells_per_step == 2 && !outputs.adjacent_cells;
  std::vector<CellPair> pairs;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i + 1 < columns.size() && can_pair(columns[i], columns[i + 1])) {
      for (const int y : ys) pairs.push_back({at(columns[i], y), at(columns[i + 1], y)});
      ++i;
      continue;
    }
    for (size_t j = 0; j < ys.size(); ++j) {
      if (pairs_rows && j + 1 < ys.size()) {
        pairs.push_back({at(columns[i], ys[j]), at(columns[i], ys[j + 1])});
        ++j;
      } else {
        pairs.push_back(alone(at(columns[i], ys[j])));
      }
    }
  }
  return pairs;
}

}  // namespace

std::vector<std::vector<Unit>> accumulator_units(const WarpOutputs& outputs) {
  const int whole_planes = outputs.planes - outputs.planes % outputs.units_per_matrix;
  std::vector<std::vector<Unit>> matrices;
  const auto append = [&](int first_plane, int end_plane) {
    for (int y = 0; y < outputs.phases[0]; ++y) {
      for (int x = 0; x < outputs.phases[1]; ++x) {
        for (int plane = first_plane; plane < end_plane; ++plane) {
          if (matrices.empty() || std::ssize(matrices.back()) == outputs.units_per_matrix) matrices.emplace_back();
          matrices.back().push_back({{y, x}, plane});
        }
      }
    }
  };
  append(0, whole_planes);
  append(whole_planes, outputs.planes);
  return matrices;
}

AxisWindow axis_window(const ConvAxis& axis, int warp_phases) {
  AxisWindow window;
  for (size_t first = 0; first < axis.taps.size(); first += warp_phases) {
    std::vector<int> offsets;
    for (int phase = 0; phase < warp_phases; ++phase) {
      for (const Tap& tap : axis.taps[first + phase]) offsets.push_back(tap.offset);
    }
    if (offsets.empty()) offsets.push_back(0);
    const auto [low, high] = std::ranges::minmax(offsets);
    window.origins.push_back(low);
    window.size = std::max(window.size, high - low + 1);
  }
  return window;
}

Schedule make_schedule(const ConvForm& form, const ConvSource& source, int planes, const WarpOutputs& outputs) {
  const WeightNames rows(form, source.axes[0], outputs.phases[0]);
  const WeightNames columns(form, source.axes[1], outputs.phases[1]);
  const std::vector<std::vector<Unit>> matrices = accumulator_units(outputs);

  Schedule schedule;
  using Key = std::array<int64_t, 4>;  // by unit and cell
  std::map<Key, int> fragments;
  for (const CellPair& cells : pair_cells(planes, rows.places(), columns.places(), source.axes[1].step, outputs)) {
    ScheduleStep step{.cells = cells};
    for (int matrix = 0; matrix < std::ssize(matrices); ++matrix) {
      Key key{};
      size_t slot = 0;
      for (const Unit& unit : matrices[matrix]) {
        for (const SourceCell& cell : cells) {
          const int64_t y = rows.name(unit.phase[0], cell.y);
          const int64_t x = columns.name(unit.phase[1], cell.x);
          if (cell.used && y != 0 && x != 0) key[slot] = (y << 40) + (x << 20) + (unit.plane << 10) + cell.plane;
          ++slot;
        }
      }
      if (key == Key{}) continue;
      const auto [found, added] = fragments.try_emplace(key, static_cast<int>(fragments.size()));
      if (added) schedule.fragments.push_back({matrix, cells});
      step.products.push_back({matrix, found->second});
    }
    schedule.products += static_cast<int>(step.products.size());
    if (step.products.empty()) continue;
    if (!schedule.steps.empty()) {
      const ScheduleStep& last = schedule.steps.back();
      step.column = last.column + (last.cells[0].plane == cells[0].plane && last.cells[0].x == cells[0].x ? 0 : 1);
    }
    schedule.steps.push_back(std::move(step));
  }
  return schedule;
}

}  // namespace tensorpass::compiler
