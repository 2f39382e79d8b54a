// Resizes one axis at a time, and samples by a grid, as weighted sums of gathers.
#include "model/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "model/operations.h"

namespace tensorpass {
namespace {

using enum ScalarOp;

// A scale with larger terms could overflow a GPU's 32-bit integers.
constexpr int64_t kMaxScaleTerm = 1 << 15;
constexpr float kMaxAntialiasedShrink = 64;

// A position along an axis: between element `base` and the next.
struct Position {
  Value base;      // Int
  Value fraction;  // in [0, 1)
};

struct Tap {
  Value index, weight;
};

Position split_position(Value coordinate) {
  const Value whole = unary(Floor, coordinate);
  return {convert(clamp(whole, -0x1p29, 0x1p29), Type::Int), coordinate - whole};
}

// Keys' kernel, between 0 and 1 and between 1 and 2.
Value cubic_inner(Value d, double a) { return (d * (a + 2) - (a + 3)) * d * d + 1; }
Value cubic_outer(Value d, double a) { return (((d - 5) * d + 8) * d - 4) * a; }

// `stretch` is at least 1, and widens the filter.
std::vector<Tap> filter_taps(const Position& at, Filter filter, double cubic_a, double stretch = 1) {
  const auto reach = static_cast<int>(std::ceil((filter == Filter::Cubic ? 2 : 1) * stretch));
  std::vector<Tap> taps;
  for (int k = 1 - reach; k <= reach; ++k) {
    const Value distance = (k <= 0 ? at.fraction + -k : k - at.fraction) / stretch;
    Value weight;
    if (stretch > 1) {
      weight = filter == Filter::Linear ? maximum(1 - distance, 0)
                                        : select(less(distance, 1), cubic_inner(distance, cubic_a),
                                                 cubic_outer(minimum(distance, 2), cubic_a));
    } else if (filter == Filter::Linear) {
      weight = k == 0 ? 1 - at.fraction : at.fraction;
    } else {
      weight = k == 0 || k == 1 ? cubic_inner(distance, cubic_a) : cubic_outer(distance, cubic_a);
    }
    taps.push_back({at.base + k, weight});
  }
  return taps;
}

Value is_within(Value index, const Operand& last) {
  return elementwise(And, {less_or_equal(0, index), less_or_equal(index, last)});
}

// The output's extent over the input's, in its lowest terms if it is constant.
std::optional<Ratio> exact_scale(const ResizeAxis& axis, const Dim& extent) {
  if (axis.scale) {
    auto ratio = to_ratio(*axis.scale);
    if (!ratio || !known_at_least(kMaxScaleTerm, max(ratio->numerator, ratio->denominator))) return std::nullopt;
    return ratio;
  }
  for (int64_t denominator = 1; denominator <= 16; ++denominator) {
    const Dim numerator = floor_div(axis.extent * denominator, extent);
    if (numerator.constant() && numerator * extent == axis.extent * denominator) return Ratio{numerator, denominator};
  }
  return Ratio{axis.extent, extent};
}

// Output i reads position (slope * i + offset) / divisor. In integers, no device's rounding can move it to a neighbour.
struct Mapping {
  Dim slope, offset, divisor;
};

std::optional<Mapping> exact_mapping(const ResizeAxis& axis, const Dim& extent, Coordinates coordinates) {
  if (coordinates == Coordinates::AlignCorners) return Mapping{extent - 1, 0, max(axis.extent - 1, 1)};
  const auto scale = exact_scale(axis, extent);
  if (!scale || coordinates == Coordinates::Crop) return std::nullopt;
  const Dim& p = scale->numerator;
  const Dim& q = scale->denominator;
  const Dim several = min(axis.extent - 1, 1);
  switch (coordinates) {
    case Coordinates::Asymmetric: return Mapping{q, 0, p};
    case Coordinates::TfHalfPixel: return Mapping{q * 2, q, p * 2};
    case Coordinates::PytorchHalfPixel: return Mapping{q * 2, (q - p) * several, p * 2};
    case Coordinates::HalfPixelSymmetric: return Mapping{q * 2, q - p + extent * p - axis.extent * q, p * 2};
    default: return Mapping{q * 2, q - p, p * 2};
  }
}

Value inexact_coordinate(Value index, const ResizeAxis& axis, const Dim& extent, Coordinates coordinates) {
  const Value i = convert(index, Type::Float);
  const auto real = [&](const Dim& value) { return convert(index.builder().extent(value), Type::Float); };
  const Value is_single = equal(real(axis.extent), 1);
  const double scale = axis.scale.value_or(1);
  const Value centred = (i + 0.5) / scale - 0.5;
  switch (coordinates) {
    case Coordinates::Crop: {
      const Value along = select(is_single, 0.5, i / max(axis.extent - 1, 1));
      return (along * (axis.crop_end - axis.crop_start) + axis.crop_start) * (extent - 1);
    }
    case Coordinates::Asymmetric: return i / scale;
    case Coordinates::TfHalfPixel: return (i + 0.5) / scale;
    case Coordinates::PytorchHalfPixel: return select(is_single, 0, centred);
    case Coordinates::HalfPixelSymmetric: return centred + (real(extent) - real(axis.extent) / scale) * 0.5;
    default: return centred;
  }
}

// The mapping whose floor is the nearest element.
Mapping rounded(const Mapping& m, Rounding rounding) {
  switch (rounding) {
    case Rounding::Down: return m;
    case Rounding::Up: return {m.slope, m.offset + m.divisor - 1, m.divisor};
    case Rounding::HalfUp: return {m.slope * 2, m.offset * 2 + m.divisor, m.divisor * 2};
    default: return {m.slope * 2, m.offset * 2 + m.divisor - 1, m.divisor * 2};
  }
}

Value nearest_index(Value coordinate, Rounding rounding) {
  const double half = rounding == Rounding::HalfUp || rounding == Rounding::HalfDown ? 0.5 : 0;
  if (rounding == Rounding::Down || rounding == Rounding::HalfUp) return split_position(coordinate + half).base;
  return -split_position(half - coordinate).base;
}

Position exact_position(Value index, const Mapping& m) {
  const Value scaled = index * m.slope + m.offset;
  const Value base = elementwise(FloorDivide, {scaled, m.divisor});
  return {base, convert(scaled - base * m.divisor, Type::Float) / m.divisor};
}

double antialias_stretch(const ResizeAxis& axis, const Dim& extent) {
  const Ratio exact = exact_scale(axis, extent).value_or(Ratio{1});
  const auto terms = constant_shape({exact.numerator, exact.denominator});
  if (!terms && known_at_least(axis.extent, extent)) return 1;
  if (!terms)
    fail(ErrorCode::Unsupported,
         "it antialiases by a factor that depends on the input's size\n  export it at a fixed size");
  const float stretch =
      axis.scale ? 1 / *axis.scale : static_cast<float>((*terms)[1]) / static_cast<float>((*terms)[0]);
  if (stretch > kMaxAntialiasedShrink)
    fail(ErrorCode::Unsupported, "it antialiases by more than {}", kMaxAntialiasedShrink);
  return std::max(stretch, 1.0F);
}

Value interpolate(Value x, const ResizeAxis& axis, const Position& at, const ResizeOptions& options) {
  const Dim& extent = x.dim(axis.axis);
  const double stretch = options.antialias ? antialias_stretch(axis, extent) : 1;
  Value sum = x.builder().scalar(0);
  Value total = sum;
  for (Tap tap : filter_taps(at, options.filter, options.cubic_a, stretch)) {
    if (options.exclude_outside) tap.weight = select(is_within(tap.index, extent - 1), tap.weight, 0);
    sum = sum + gather_axis(x, axis.axis, tap.index) * tap.weight;
    total = total + tap.weight;
  }
  return options.exclude_outside || stretch > 1 ? sum / total : sum;
}

Value output_index(Value x, const ResizeAxis& axis) { return x.builder().iota(axis.extent, axis.axis, x.rank()); }

Value resize_axis(Value x, const ResizeAxis& axis, const ResizeOptions& options) {
  const Dim& extent = x.dim(axis.axis);
  const Value index = output_index(x, axis);
  const bool nearest = options.filter == Filter::Nearest;
  if (const auto mapping = exact_mapping(axis, extent, options.coordinates)) {
    if (nearest) return gather_axis(x, axis.axis, exact_position(index, rounded(*mapping, options.rounding)).base);
    return interpolate(x, axis, exact_position(index, *mapping), options);
  }
  const Value coordinate = inexact_coordinate(index, axis, extent, options.coordinates);
  if (nearest) return gather_axis(x, axis.axis, nearest_index(coordinate, options.rounding));
  return interpolate(x, axis, split_position(coordinate), options);
}

// How many times each element is repeated, if that is all that the resize does; else 0.
int replication(const ResizeAxis& axis, const Dim& extent, const ResizeOptions& options) {
  const int64_t factor = floor_div(axis.extent, extent).constant().value_or(0);
  const auto mapping = exact_mapping(axis, extent, options.coordinates);
  if (options.filter != Filter::Nearest || !mapping || factor > kMaxScaleTerm || extent * factor != axis.extent)
    return 0;
  const Mapping m = rounded(*mapping, options.rounding);
  const bool repeats =
      m.slope * factor == m.divisor && known_at_least(m.offset, 0) && known_at_least(m.slope - 1, m.offset);
  return repeats ? static_cast<int>(factor) : 0;
}

// As an Upsample, if that is what the resize amounts to.
Value replicate(Value x, const std::vector<ResizeAxis>& axes, const ResizeOptions& options) {
  if (x.rank() != 4 || x.type() != Type::Float) return {};
  std::array<int, 4> factors{1, 1, 1, 1};
  for (const ResizeAxis& axis : axes)
    factors[static_cast<size_t>(axis.axis)] = replication(axis, x.dim(axis.axis), options);
  if (std::ranges::count(factors, 0) != 0 || factors[0] != 1) return {};
  if (factors[1] == 1 && x.dim(1).constant()) return upsample(x, {factors[2], factors[3]});
  if (factors[3] != 1 || !x.dim(3).constant()) return {};
  return transpose(upsample(transpose(x, {0, 3, 1, 2}), {factors[1], factors[2]}), {0, 2, 3, 1});
}

Value reflected(Value index, const Dim& extent, bool align_corners) {
  const Dim period = align_corners ? max(extent * 2 - 2, 1) : extent * 2;
  const Value phase = index - elementwise(FloorDivide, {index, period}) * period;
  return minimum(phase, -phase + (align_corners ? period : period - 1));
}

std::vector<Tap> grid_taps(Value unit, const Dim& extent, Filter filter, GridPadding padding, bool align_corners) {
  const Value coordinate = align_corners ? (unit + 1) * 0.5 * (extent - 1) : ((unit + 1) * extent - 1) * 0.5;
  std::vector<Tap> taps =
      filter == Filter::Nearest
          ? std::vector{Tap{split_position(unary(Round, coordinate)).base, unit.builder().scalar(1)}}
          : filter_taps(split_position(coordinate), filter, -0.75);
  for (Tap& tap : taps) {
    if (padding == GridPadding::Zeros) tap.weight = select(is_within(tap.index, extent - 1), tap.weight, 0);
    if (padding == GridPadding::Reflection) tap.index = reflected(tap.index, extent, align_corners);
  }
  return taps;
}

// Sums over the taps of each axis that `indices` does not yet address.
Value sum_taps(Value x, std::span<const std::vector<Tap>> taps, std::vector<Value>& indices) {
  if (taps.empty()) return gather(x, indices);
  Value sum = x.builder().scalar(0);
  for (const Tap& tap : taps.front()) {
    indices.push_back(tap.index);
    sum = sum + sum_taps(x, taps.subspan(1), indices) * tap.weight;
    indices.pop_back();
  }
  return sum;
}

}  // namespace

Value resize(Value x, const std::vector<ResizeAxis>& axes, const ResizeOptions& options) {
  std::vector<ResizeAxis> changed;
  for (ResizeAxis axis : axes) {
    axis.axis = normalize_axis(axis.axis, x.rank());
    const bool whole = axis.crop_start == 0 && axis.crop_end == 1;
    if (whole && axis.extent == x.dim(axis.axis) && axis.scale.value_or(1) == 1) continue;
    x.builder().require_at_least(axis.extent, 1, "would resize an axis to {0} elements");
    changed.push_back(axis);
  }
  if (changed.empty()) return x;
  if (const Value replicated = replicate(x, changed, options)) return replicated;
  Value result = x;
  for (const ResizeAxis& axis : changed) result = resize_axis(result, axis, options);
  if (options.coordinates != Coordinates::Crop) return result;
  for (const ResizeAxis& axis : changed) {
    const Dim& extent = x.dim(axis.axis);
    const Value coordinate = inexact_coordinate(output_index(x, axis), axis, extent, Coordinates::Crop);
    result = select(is_within(coordinate, extent - 1), result, options.outside_value);
  }
  return result;
}

Value grid_sample(Value x, Value grid, Filter filter, GridPadding padding, bool align_corners) {
  const int rank = x.rank();
  if (rank < 3 || rank > 5 || grid.rank() != rank || grid.dim(-1) != rank - 2) {
    fail(ErrorCode::InvalidInput, "a grid of shape {} cannot sample a tensor of rank {}",
         to_string(grid.shape(), x.builder().symbols()), rank);
  }
  x.builder().require_equal(x.dim(0), grid.dim(0), "has {0} images and {1} grids");
  std::vector<int> order(static_cast<size_t>(rank));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  const Value planes = transpose(grid, order);
  std::vector<std::vector<Tap>> taps;
  for (int axis = 2; axis < rank; ++axis) {
    taps.push_back(grid_taps(slice_axis(planes, 1, rank - 1 - axis, 1), x.dim(axis), filter, padding, align_corners));
  }
  std::vector<Value> indices{x.builder().iota(x.dim(0), 0, rank), x.builder().iota(x.dim(1), 1, rank)};
  return sum_taps(x, taps, indices);
}

}  // namespace tensorpass
