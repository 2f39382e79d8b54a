// Evaluates one node on host tensors, as plainly as checking a real network on a real image allows.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/half.h"
#include "base/parallel.h"
#include "model/interpreter.h"
#include "model/node_kinds.h"

namespace tensorpass {
namespace {

using Extents = std::vector<int64_t>;
// For each axis of a result and each position on it, that position's share of an offset into a source.
using OffsetTables = std::vector<Extents>;

// In an offset table: the element lies in the padding. No sum of shares can outweigh it.
constexpr int64_t kOutside = -(int64_t{1} << 50);
// The columns of a matrix product that are summed at once.
constexpr int64_t kLanes = 32;

int64_t product(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

Extents strides_of(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

template <typename Share>
OffsetTables make_tables(const Extents& shape, const Share& share) {
  OffsetTables tables(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t i = 0; i < shape[axis]; ++i) tables[axis].push_back(share(axis, i));
  }
  return tables;
}

Extents sum_offsets(const OffsetTables& tables) {
  Extents offsets{0};
  for (const Extents& table : tables) {
    Extents next;
    next.reserve(offsets.size() * table.size());
    for (const int64_t outer : offsets) {
      for (const int64_t share : table) next.push_back(outer + share);
    }
    offsets = std::move(next);
  }
  return offsets;
}

OffsetTables broadcast_tables(const Extents& from, const Extents& to) {
  const Extents strides = strides_of(from);
  return make_tables(to,
                     [&](size_t axis, int64_t i) { return from.empty() || from[axis] == 1 ? 0 : i * strides[axis]; });
}

// The sums of some tables, without a list as long as the tensor: each is a row's offset plus a column's.
struct Grid {
  explicit Grid(OffsetTables tables) {
    if (!tables.empty()) columns = std::move(tables.back());
    tables.resize(tables.empty() ? 0 : tables.size() - 1);
    rows = sum_offsets(tables);
  }

  Extents rows, columns{0};
};

int64_t padded_index(PadMode mode, int64_t index, int64_t extent) {
  const auto wrap = [&](int64_t period) { return (index % period + period) % period; };
  switch (mode) {
    case PadMode::Edge: return std::clamp<int64_t>(index, 0, extent - 1);
    case PadMode::Wrap: return wrap(extent);
    case PadMode::Reflect: return extent == 1 ? 0 : extent - 1 - std::abs(wrap(2 * extent - 2) - (extent - 1));
    default: return index < extent ? index : -1;
  }
}

int64_t saturate_to_int(float value) {
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -0x1p62F, 0x1p62F));
}

template <typename T>
T identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  switch (reduction) {
    case Reduction::Sum: return 0;
    case Reduction::Product: return 1;
    case Reduction::Max: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    default: return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
}

// Reduces source[base + tap] over the taps, for each base.
template <typename T>
std::vector<T> reduce_windows(Reduction reduction, const std::vector<T>& source, const Extents& bases,
                              const Extents& taps) {
  std::vector<T> result;
  result.reserve(bases.size());
  for (const int64_t base : bases) {
    if (std::is_floating_point_v<T> && reduction == Reduction::Sum) {
      double sum = 0;
      for (const int64_t tap : taps) sum += static_cast<double>(source.data()[base + tap]);
      result.push_back(static_cast<T>(sum));
      continue;
    }
    T total = identity_of<T>(reduction);
    for (const int64_t tap : taps) total = apply(scalar_op(reduction), total, source.data()[base + tap]);
    result.push_back(total);
  }
  return result;
}

// out[0 .. count) = row * panel, where the panel is [depth, kLanes].
void multiply_panel(const float* row, const float* panel, int64_t depth, float* out, int64_t count) {
  std::array<float, kLanes> sums{};
  for (int64_t k = 0; k < depth; ++k) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += row[k] * panel[lane];
    panel += kLanes;
  }
  std::copy_n(sums.begin(), count, out);
}

// Fills result_ with what one node computes.
class Evaluator {
 public:
  Evaluator(const Node& node, std::span<const Tensor* const> inputs, std::span<const int64_t> symbols)
      : inputs_(inputs), symbols_(symbols), result_{node.type, evaluate(node.shape, symbols), {}, {}} {
    if (product(shape()) != 0) std::visit([this](const auto& op) { run(op); }, node.op);
  }
  Tensor take() { return std::move(result_); }

 private:
  const Extents& shape() const { return result_.shape; }
  const Tensor& source() const { return *inputs_[0]; }

  static Tensor pick(const Tensor& from, OffsetTables tables, float outside = 0) {
    const Grid grid(std::move(tables));
    const auto copy = [&](const auto& elements, auto& into, auto fill) {
      into.resize(grid.rows.size() * grid.columns.size());
      parallel_ranges(std::ssize(grid.rows), std::ssize(grid.columns), [&](int64_t first, int64_t end) {
        auto* next = into.data() + first * std::ssize(grid.columns);
        for (const int64_t row : std::span(grid.rows).subspan(first, end - first)) {
          for (const int64_t column : grid.columns) *next++ = row + column < 0 ? fill : elements.data()[row + column];
        }
      });
    };
    Tensor picked{from.type, {}, {}, {}};
    if (from.type == Type::Float) {
      copy(from.floats, picked.floats, outside);
    } else {
      copy(from.ints, picked.ints, saturate_to_int(outside));
    }
    return picked;
  }

  Tensor expanded(const Tensor& from) const {
    return from.shape == shape() ? from : pick(from, broadcast_tables(from.shape, shape()));
  }

  void keep(Tensor elements) {
    result_.floats = std::move(elements.floats);
    result_.ints = std::move(elements.ints);
  }

  template <typename Share>
  void remap(const Share& share, float outside = 0) {
    keep(pick(source(), make_tables(shape(), share), outside));
  }

  void run(const op::Input& /*op*/) { fail(ErrorCode::Internal, "an input cannot be evaluated"); }
  void run(const op::Constant& op) { keep(*op.tensor); }
  void run(const op::Extent& op) { result_.ints = {op.value.evaluate(symbols_)}; }
  void run(const op::Reshape& /*op*/) { keep(source()); }
  void run(const op::Broadcast& /*op*/) { keep(expanded(source())); }

  void run(const op::Iota& op) {
    const auto counted = static_cast<size_t>(op.axis);
    result_.ints = sum_offsets(make_tables(shape(), [&](size_t axis, int64_t i) { return axis == counted ? i : 0; }));
  }

  [[noreturn]] static void refuse_routine() {
    fail(ErrorCode::Unsupported, "a user's kernel, function or callback runs only on a Vulkan device");
  }
  void run(const op::Call& /*op*/) const { refuse_routine(); }
  void run(const op::Result& /*op*/) const { refuse_routine(); }

  void convert_halves(ScalarOp op, const Tensor& first, const Tensor& last) {
    for (const int64_t word : first.ints) {
      result_.floats.push_back(from_half(static_cast<uint16_t>(op == ScalarOp::LowHalf ? word : word >> 16)));
    }
    for (size_t i = 0; i < first.floats.size(); ++i) {
      result_.ints.push_back(static_cast<int32_t>(to_half(first.floats[i]) | uint32_t{to_half(last.floats[i])} << 16));
    }
  }

  void run(const op::Elementwise& op) {
    if (op.op == ScalarOp::Function) refuse_routine();
    if (op.op >= ScalarOp::PackHalves) return convert_halves(op.op, expanded(source()), expanded(*inputs_.back()));
    if (inputs_.back()->type == Type::Float) {
      result_.type == Type::Float ? map<float>(op.op, result_.floats) : map<float>(op.op, result_.ints);
    } else {
      result_.type == Type::Float ? map<int64_t>(op.op, result_.floats) : map<int64_t>(op.op, result_.ints);
    }
  }

  // Computes in T, row by row. A condition among floats is converted too.
  template <typename T, typename Result>
  void map(ScalarOp op, std::vector<Result>& results) const {
    std::vector<Grid> grids;
    for (const Tensor* input : inputs_) grids.emplace_back(broadcast_tables(input->shape, shape()));
    const int64_t width = std::ssize(grids[0].columns);
    results.resize(static_cast<size_t>(product(shape())));
    parallel_ranges(std::ssize(grids[0].rows), 4 * width, [&](int64_t first, int64_t end) {
      std::vector<T> operands(3 * width);
      for (int64_t row = first; row < end; ++row) {
        T* next = operands.data();
        for (size_t index = 0; index < grids.size(); ++index) {
          const auto read = [&](const auto* elements) {
            for (const int64_t column : grids[index].columns) *next++ = static_cast<T>(elements[column]);
          };
          const Tensor& input = *inputs_[index];
          const int64_t offset = grids[index].rows[row];
          input.type == Type::Float ? read(input.floats.data() + offset) : read(input.ints.data() + offset);
        }
        for (int64_t x = 0; x < width; ++x) {
          const T value = apply(op, operands[x], operands[width + x], operands[2 * width + x]);
          if constexpr (std::is_same_v<T, float> && !std::is_same_v<Result, float>) {
            results[row * width + x] = saturate_to_int(value);
          } else {
            results[row * width + x] = static_cast<Result>(value);
          }
        }
      }
    });
  }

  void run(const op::Upsample& op) {
    const Extents strides = strides_of(source().shape);
    remap([&](size_t axis, int64_t i) { return (axis < 2 ? i : i / op.factors[axis - 2]) * strides[axis]; });
  }

  void run(const op::DepthToSpace& op) {
    const Extents strides = strides_of(source().shape);
    const int64_t block = op.block;
    const int64_t channel_stride = strides[1] * (op.crd ? block * block : 1);
    const int64_t phase_stride = strides[1] * (op.crd ? 1 : shape()[1]);
    remap([&](size_t axis, int64_t i) {
      if (axis < 2) return i * (axis == 0 ? strides[0] : channel_stride);
      return i / block * strides[axis] + i % block * (axis == 2 ? block : 1) * phase_stride;
    });
  }

  void run(const op::Pad& op) {
    const Extents strides = strides_of(source().shape);
    const Extents before = evaluate(op.before, symbols_);
    const auto share = [&](size_t axis, int64_t i) {
      const int64_t index = padded_index(op.mode, i - before[axis], source().shape[axis]);
      return index < 0 ? kOutside : index * strides[axis];
    };
    remap(share, op.value);
  }

  void run(const op::Slice& op) {
    const Extents strides = strides_of(source().shape);
    const Extents starts = evaluate(op.starts, symbols_);
    remap([&](size_t axis, int64_t i) { return (starts[axis] + i * op.steps[axis]) * strides[axis]; });
  }

  void run(const op::Transpose& op) {
    const Extents strides = strides_of(source().shape);
    remap([&](size_t axis, int64_t i) { return i * strides[static_cast<size_t>(op.order[axis])]; });
  }

  void run(const op::Concat& op) {
    const int64_t rows = product(std::span(shape()).first(static_cast<size_t>(op.axis)));
    for (int64_t row = 0; row < rows; ++row) {
      const auto append = [&](const auto& from, auto& to) {
        const int64_t length = std::ssize(from) / rows;
        to.insert(to.end(), from.begin() + row * length, from.begin() + (row + 1) * length);
      };
      for (const Tensor* part : inputs_) {
        append(part->floats, result_.floats);
        append(part->ints, result_.ints);
      }
    }
  }

  void run(const op::Gather& /*op*/) {
    Extents offsets(static_cast<size_t>(product(shape())));
    for (size_t axis = 0; axis < source().shape.size(); ++axis) {
      const int64_t extent = source().shape[axis];
      const Extents index = expanded(*inputs_[1 + axis]).ints;
      for (size_t i = 0; i < offsets.size(); ++i) {
        offsets[i] = offsets[i] * extent + std::clamp<int64_t>(index[i], 0, extent - 1);
      }
    }
    keep(pick(source(), {std::move(offsets)}));
  }

  void reduce_source(Reduction reduction, const OffsetTables& bases, const OffsetTables& taps) {
    if (result_.type == Type::Float) {
      result_.floats = reduce_windows(reduction, source().floats, sum_offsets(bases), sum_offsets(taps));
    } else {
      result_.ints = reduce_windows(reduction, source().ints, sum_offsets(bases), sum_offsets(taps));
    }
  }

  void run(const op::Reduce& op) {
    const Extents strides = strides_of(source().shape);
    Extents window(shape().size(), 1);
    for (const int axis : op.axes) window[static_cast<size_t>(axis)] = source().shape[static_cast<size_t>(axis)];
    const auto share = [&](size_t axis, int64_t i) { return i * strides[axis]; };
    reduce_source(op.reduction, make_tables(shape(), share), make_tables(window, share));
  }

  void run(const op::Pool& op) {
    const Extents strides = strides_of(source().shape);
    const auto base = [&](size_t axis, int64_t i) { return i * strides[axis] * (axis < 2 ? 1 : op.strides[axis - 2]); };
    const auto tap = [&](size_t side, int64_t i) { return i * strides[2 + side] * op.dilations[side]; };
    reduce_source(op.reduction, make_tables(shape(), base), make_tables({op.window[0], op.window[1]}, tap));
  }

  void run(const op::MatMul& /*op*/) {
    const Tensor& a = *inputs_[0];
    const Tensor& b = *inputs_[1];
    const auto leading = [](const Extents& all) { return Extents(all.begin(), all.end() - 2); };
    const Extents a_matrices = sum_offsets(broadcast_tables(leading(a.shape), leading(shape())));
    const Extents b_matrices = sum_offsets(broadcast_tables(leading(b.shape), leading(shape())));
    const int64_t rows = shape()[shape().size() - 2];
    const int64_t columns = shape().back();
    const int64_t depth = a.shape.back();
    result_.floats.resize(static_cast<size_t>(product(shape())));
    std::vector<float> panel(static_cast<size_t>(depth * kLanes));
    for (size_t matrix = 0; matrix < a_matrices.size(); ++matrix) {
      const float* left = a.floats.data() + a_matrices[matrix] * rows * depth;
      const float* right = b.floats.data() + b_matrices[matrix] * depth * columns;
      float* out = result_.floats.data() + static_cast<int64_t>(matrix) * rows * columns;
      for (int64_t first = 0; first < columns; first += kLanes) {
        const int64_t count = std::min(kLanes, columns - first);
        for (int64_t k = 0; k < depth; ++k) std::copy_n(right + k * columns + first, count, panel.data() + k * kLanes);
        for (int64_t row = 0; row < rows; ++row) {
          multiply_panel(left + row * depth, panel.data(), depth, out + row * columns + first, count);
        }
      }
    }
  }

  void run(const op::Conv& op) {
    convolve(inputs_[1]->floats, op.groups, [&](size_t side, int64_t out, int64_t tap) {
      return out * op.strides[side] + tap * op.dilations[side] - op.pads[side];
    });
  }

  void run(const op::ConvTranspose& op) {
    const Extents& filter = inputs_[1]->shape;
    const Extents grouped{op.groups, filter[0] / op.groups, filter[1], filter[2] * filter[3]};
    const Extents strides = strides_of(grouped);
    const auto swapped = [&](size_t axis, int64_t i) { return i * strides[axis == 1 || axis == 2 ? 3 - axis : axis]; };
    const Tensor weights = pick(*inputs_[1], make_tables({grouped[0], grouped[2], grouped[1], grouped[3]}, swapped));
    convolve(weights.floats, op.groups, [&](size_t side, int64_t out, int64_t tap) {
      const int64_t scaled = out + op.pads[side] - tap * op.dilations[side];
      return scaled % op.strides[side] == 0 ? scaled / op.strides[side] : -1;
    });
  }

  // For each tap, the offsets in a source plane that kLanes output pixels from `first` read; negative outside.
  template <typename Locate>
  Extents tap_offsets(int64_t first, const Locate& locate) const {
    const Extents& in = source().shape;
    Extents offsets;
    for (int64_t ky = 0; ky < inputs_[1]->shape[2]; ++ky) {
      for (int64_t kx = 0; kx < inputs_[1]->shape[3]; ++kx) {
        for (int64_t pixel = first; pixel < first + kLanes; ++pixel) {
          const int64_t y = locate(0, pixel / shape()[3], ky);
          const int64_t x = locate(1, pixel % shape()[3], kx);
          offsets.push_back(y >= 0 && y < in[2] && x >= 0 && x < in[3] ? y * in[3] + x : -1);
        }
      }
    }
    return offsets;
  }

  // `weights` are [out, in / groups, ky, kx]; `locate` gives the source row or column that an output's tap reads.
  template <typename Locate>
  void convolve(const std::vector<float>& weights, int64_t groups, const Locate& locate) {
    const int64_t in_channels = source().shape[1] / groups;
    const int64_t out_channels = shape()[1] / groups;
    const int64_t in_plane = source().shape[2] * source().shape[3];
    const int64_t out_plane = shape()[2] * shape()[3];
    const int64_t depth = std::ssize(weights) / shape()[1];
    result_.floats.resize(static_cast<size_t>(product(shape())));
    const auto convolve_lanes = [&](int64_t first, std::vector<float>& panel) {
      const Extents offsets = tap_offsets(first, locate);
      for (int64_t group = 0; group < shape()[0] * groups; ++group) {
        float* next = panel.data();
        for (int64_t channel = 0; channel < in_channels; ++channel) {
          const float* plane = source().floats.data() + (group * in_channels + channel) * in_plane;
          for (const int64_t offset : offsets) *next++ = offset < 0 ? 0 : plane[offset];
        }
        for (int64_t channel = 0; channel < out_channels; ++channel) {
          multiply_panel(weights.data() + (group % groups * out_channels + channel) * depth, panel.data(), depth,
                         result_.floats.data() + (group * out_channels + channel) * out_plane + first,
                         std::min(kLanes, out_plane - first));
        }
      }
    };
    parallel_ranges((out_plane + kLanes - 1) / kLanes, shape()[0] * std::ssize(weights),
                    [&](int64_t first, int64_t end) {
                      std::vector<float> panel(static_cast<size_t>(depth * kLanes));
                      for (int64_t index = first; index < end; ++index) convolve_lanes(index * kLanes, panel);
                    });
  }

  std::span<const Tensor* const> inputs_;
  std::span<const int64_t> symbols_;
  Tensor result_;
};

}  // namespace

Tensor evaluate_node(const Node& node, std::span<const Tensor* const> inputs, std::span<const int64_t> symbols) {
  return Evaluator(node, inputs, symbols).take();
}

}  // namespace tensorpass
