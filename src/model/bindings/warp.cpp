// Samples in pixel coordinates, so that a vector of zero or of whole pixels copies exactly and history does not blur.
#include "model/bindings/warp.h"

#include "model/operations.h"

namespace tensorpass {
namespace {

constexpr double kFarthestMove = 1e6;  // in pixels; keeps an index within an Int

struct WarpTap {
  Value index, weight;
};

// Linear, or Catmull and Rom's cubic.
std::vector<Value> filter_weights(Value t, bool cubic) {
  if (!cubic) return {1.0 - t, t};
  const Value square = t * t;
  return {((t * -0.5 + 1.0) * t - 0.5) * t, (t * 1.5 - 2.5) * square + 1.0, ((t * -1.5 + 2.0) * t + 0.5) * t,
          (t * 0.5 - 0.5) * square};
}

std::vector<WarpTap> taps_along(Value coordinate, Value move, const Dim& extent, const Warp& warp) {
  const Value bounded = select(less(unary(ScalarOp::Abs, move), kFarthestMove), move, 0.0);
  const Value whole = unary(ScalarOp::Floor, bounded);
  const Value first = coordinate + convert(whole, Type::Int);
  std::vector<WarpTap> taps;
  for (Value weight : filter_weights(bounded - whole, warp.cubic)) {
    const Value index = first + static_cast<double>(std::ssize(taps) - (warp.cubic ? 1 : 0));
    if (warp.zero_outside) {
      weight = select(elementwise(ScalarOp::And, {less(-1.0, index), less(index, extent)}), weight, 0.0);
    }
    taps.push_back({index, weight});
  }
  return taps;
}

}  // namespace

Value units_across(GraphBuilder& builder, MotionUnit unit, const Dim& extent) {
  if (unit == MotionUnit::Pixels) return convert(builder.extent(extent), Type::Float);
  return builder.scalar(unit == MotionUnit::Uv ? 1 : 2);
}

Value warp_picture(Value picture, const FrameArea& area, Value motion, const Warp& warp,
                   const std::array<Value, 2>& jitter_change) {
  GraphBuilder& builder = picture.builder();
  const Value zero = builder.scalar(0, Type::Int);
  const auto span = [&](int side) {
    const Value pixels = units_across(builder, MotionUnit::Pixels, area.extent[side] * area.zoom.up);
    return area.zoom.down == 1 ? pixels : pixels / static_cast<double>(area.zoom.down);
  };
  const auto is_alike = [&](int side) {
    return area.zoom.down == 1 && motion.dim(2 + side) == area.zoom(area.extent[side]);
  };
  std::array<Value, 2> coordinates;
  std::array<Value, 2> nearest;  // vectors are not interpolated: between two objects that would be neither's
  for (int side = 0; side < 2; ++side) {
    coordinates[side] = builder.iota(picture.dim(2 + side), 2 + side, 4);
    const Dim& given = motion.dim(2 + side);
    nearest[side] = coordinates[side] - static_cast<double>(area.border);
    if (is_alike(side)) continue;
    const Value ratio = units_across(builder, MotionUnit::Pixels, given) / span(side);
    nearest[side] = convert((convert(nearest[side], Type::Float) + 0.5) * ratio, Type::Int);
  }

  std::array<std::vector<WarpTap>, 2> taps;
  for (int side = 0; side < 2; ++side) {
    const Value pixels = span(side);
    Value move = gather(slice_axis(motion, 1, 1 - side, 1), {zero, zero, nearest[0], nearest[1]});
    if (warp.units != MotionUnit::Pixels || !is_alike(side)) {
      move = move * (pixels / units_across(builder, warp.units, motion.dim(2 + side)));
    }
    if (warp.forward != (side == 0 && warp.flip_y)) move = -move;
    if (warp.jitter == JitterUse::Add) move = move + jitter_change[side] * pixels;
    if (warp.jitter == JitterUse::Remove) move = move - jitter_change[side] * pixels;
    taps[side] = taps_along(coordinates[side], move, picture.dim(2 + side), warp);
  }

  const Value channels = builder.iota(picture.dim(1), 1, 4);
  Value total = builder.scalar(0);
  for (const WarpTap& row : taps[0]) {
    Value along = builder.scalar(0);
    for (const WarpTap& column : taps[1]) {
      along = along + gather(picture, {zero, channels, row.index, column.index}) * column.weight;
    }
    total = total + along * row.weight;
  }
  return total;
}

}  // namespace tensorpass
