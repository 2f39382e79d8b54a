// Transfer curves, luma and automatic exposure, as IR nodes.
#include "model/bindings/color.h"

#include <algorithm>
#include <cmath>

#include "model/operations.h"

namespace tensorpass {
namespace {

// The HDR curves invert to no more than this, so that the result fits an fp16 image.
constexpr double kBrightest = 65504;

Value log_of(Value x) { return unary(ScalarOp::Log, x); }
Value exp_of(Value x) { return unary(ScalarOp::Exp, x); }
// NaN becomes 0 too.
Value non_negative(Value x) { return select(less(0.0, x), x, 0.0); }

// IEC 61966-2-1. Its two pieces continue below 0 and above 1.
namespace srgb {

Value apply(Value light) {
  return select(less_or_equal(light, 0.0031308), light * 12.92, power(light, 1 / 2.4) * 1.055 - 0.055);
}

Value undo(Value code) {
  return select(less_or_equal(code, 0.04045), code * (1 / 12.92), power((code + 0.055) * (1 / 1.055), 2.4));
}

}  // namespace srgb

// Open Image Denoise's fit to the perceptually uniform curve of Aydin et al. 2008: a line, a power, then a logarithm,
// scaled so that kBrightest is 1.
namespace pu {

constexpr double kSlope = 1412.83765;
constexpr double kPowerGain = 1.64593172, kExponent = 0.431384981, kPowerShift = -0.00294139609;
constexpr double kLogGain = 0.192653254, kLogBias = 0.00626026094, kLogShift = 0.998620152;
constexpr double kLineEnd = 1.5794576e-6, kPowerEnd = 0.0322087631;

double peak() { return kLogGain * std::log(kBrightest + kLogBias) + kLogShift; }

Value apply(Value light) {
  const Value bright = select(less_or_equal(light, kPowerEnd), power(light, kExponent) * kPowerGain + kPowerShift,
                              log_of(light + kLogBias) * kLogGain + kLogShift);
  return select(less_or_equal(light, kLineEnd), light * kSlope, bright) * (1 / peak());
}

Value undo(Value code) {
  const Value x = code * peak();
  const double power_end = kPowerGain * std::pow(kPowerEnd, kExponent) + kPowerShift;
  const Value bright = select(less_or_equal(x, power_end), power((x - kPowerShift) * (1 / kPowerGain), 1 / kExponent),
                              exp_of((x - kLogShift) * (1 / kLogGain)) - kLogBias);
  return select(less_or_equal(x, kLineEnd * kSlope), x * (1 / kSlope), bright);
}

}  // namespace pu

// SMPTE ST 2084, with a light of 1 standing for 100 cd/m^2.
namespace pq {

constexpr double kPeak = 100;
constexpr double kM1 = 2610.0 / 16384, kM2 = 2523.0 / 32;
constexpr double kC1 = 3424.0 / 4096, kC2 = 2413.0 / 128, kC3 = 2392.0 / 128;

Value apply(Value light) {
  const Value x = power(minimum(light * (1 / kPeak), 1.0), kM1);
  return power((x * kC2 + kC1) / (x * kC3 + 1.0), kM2);
}

Value undo(Value code) {
  const Value x = power(code, 1 / kM2);
  return power(maximum(x - kC1, 0.0) / (kC2 - x * kC3), 1 / kM1) * kPeak;
}

}  // namespace pq

Value weighted_sum(Value rgb, const std::array<double, 3>& weights) {
  const auto term = [&](int channel) { return slice_axis(rgb, 1, channel, 1) * weights[static_cast<size_t>(channel)]; };
  return term(0) + term(1) + term(2);
}

constexpr int kBlock = 16;

// An axis cut into the fewest near-equal blocks of at most kBlock pixels, with kBlock slots for each block.
struct Blocks {
  Value pixel;   // that each slot reads
  Value weight;  // 1 over its block's length, or 0 for a slot that is left over
};

Blocks cut_into_blocks(Value image, int axis) {
  const Dim& extent = image.dim(axis);
  const Dim count = ceil_div(extent, kBlock);
  const Value slot = image.builder().iota(count * kBlock, axis, image.rank());
  const Value block = slot / double{kBlock};
  const Value begin = block * extent / count;
  const Value end = (block + 1.0) * extent / count;
  const Value pixel = begin + (slot - block * double{kBlock});
  return {pixel, select(less(pixel, end), 1.0 / convert(end - begin, Type::Float), 0.0)};
}

Value block_luminances(Value rgb) {
  const Blocks rows = cut_into_blocks(rgb, 2);
  const Blocks columns = cut_into_blocks(rgb, 3);
  const Value slots = gather_axis(gather_axis(rgb, 2, rows.pixel), 3, columns.pixel);
  const Value luminance = weighted_sum(minimum(non_negative(slots), 1e30), {0.212671, 0.715160, 0.072169});
  // Two small steps give a GPU far more threads than one large one.
  const op::Pool quarter{Reduction::Sum, {4, 4}, {4, 4}};
  return pool(pool(luminance * rows.weight * columns.weight, quarter), quarter);
}

}  // namespace

Value apply_transfer(Value light, Transfer transfer) {
  switch (transfer) {
    case Transfer::Linear: break;
    case Transfer::Srgb: return srgb::apply(light);
    case Transfer::Log: return log_of(non_negative(light) + 1.0);
    case Transfer::Reinhard: return 1.0 - 1.0 / (non_negative(light) + 1.0);
    case Transfer::Pu: return pu::apply(non_negative(light));
    case Transfer::Pq: return pq::apply(non_negative(light));
  }
  return light;
}

Value undo_transfer(Value code, Transfer transfer) {
  const auto up_to = [&](double highest) { return minimum(non_negative(code), highest); };
  switch (transfer) {
    case Transfer::Linear: break;
    case Transfer::Srgb: return srgb::undo(code);
    case Transfer::Log: return minimum(exp_of(non_negative(code)) - 1.0, kBrightest);
    case Transfer::Reinhard: return up_to(1) / maximum(1.0 - up_to(1), 1 / kBrightest);
    case Transfer::Pu: return pu::undo(up_to(1));
    case Transfer::Pq: return pq::undo(up_to(1));
  }
  return code;
}

Value luma(Value rgb) { return weighted_sum(rgb, {0.299, 0.587, 0.114}); }

Value auto_exposure(Value rgb) {
  const Value luminance = block_luminances(rgb);
  const Value lit = less(1e-8, luminance);
  const Value count = reduce(convert(lit, Type::Float), Reduction::Sum, {2, 3});
  const Value log_sum = reduce(select(lit, log_of(luminance), 0.0), Reduction::Sum, {2, 3});
  return select(less(0.0, count), exp_of(-log_sum / count) * 0.18, 1.0);
}

Value per_channel(GraphBuilder& builder, const std::vector<float>& values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return builder.scalar(values.front());
  return builder.constant({.shape = {1, std::ssize(values), 1, 1}, .floats = values});
}

}  // namespace tensorpass
