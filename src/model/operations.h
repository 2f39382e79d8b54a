// The IR's operations as functions on values, with shape inference. A negative axis counts from the end.
#pragma once

#include <vector>

#include "model/builder.h"

namespace tensorpass {

// A value, or a number or an extent that takes the type of the values beside it (Float if there are none).
struct Operand {
  Operand(Value given) : value(given) {}        // NOLINT(google-explicit-constructor)
  Operand(double given) : number(given) {}      // NOLINT(google-explicit-constructor)
  Operand(const Dim& given) : extent(given) {}  // NOLINT(google-explicit-constructor)

  Value value;
  double number = 0;
  std::optional<Dim> extent;
};

// Broadcasts as NumPy does. At least one operand is a Value.
Value elementwise(ScalarOp op, const std::vector<Operand>& operands);
Value unary(ScalarOp op, Value x);

Value operator+(Value a, const Operand& b);
Value operator-(Value a, const Operand& b);
Value operator*(Value a, const Operand& b);
Value operator/(Value a, const Operand& b);
Value operator+(double a, Value b);
Value operator-(double a, Value b);
Value operator*(double a, Value b);
Value operator/(double a, Value b);
Value operator-(Value x);
Value minimum(Value a, const Operand& b);
Value maximum(Value a, const Operand& b);
Value clamp(Value x, const Operand& low, const Operand& high);
Value power(Value base, const Operand& exponent);
Value less(const Operand& a, const Operand& b);
Value less_or_equal(const Operand& a, const Operand& b);
Value equal(const Operand& a, const Operand& b);
Value select(Value condition, const Operand& a, const Operand& b);
Value convert(Value x, Type type);

// `end_pads` follow the last row and column.
Value conv(Value x, Value weights, const op::Conv& conv, Pair end_pads);
Value conv_transpose(Value x, Value weights, const op::ConvTranspose& conv, const Dim& height, const Dim& width);
Value pool(Value x, const op::Pool& pool);
Value upsample(Value x, Pair factors);
Value depth_to_space(Value x, int block, bool crd);
// Both of rank 2 or more; the leading axes are broadcast.
Value matmul(Value a, Value b);
// The axes stay, with extent 1.
Value reduce(Value x, Reduction reduction, std::vector<int> axes);
Value mean(Value x, const std::vector<int>& axes);

Value pad(Value x, PadMode mode, const std::vector<Dim>& before, const std::vector<Dim>& after, float value = 0);
// The caller answers for the range lying inside x.
Value slice(Value x, const std::vector<Dim>& starts, const std::vector<int64_t>& steps, const Shape& shape);
Value slice_axis(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
Value concat(const std::vector<Value>& parts, int axis);
Value transpose(Value x, const std::vector<int>& order);
Value reshape(Value x, const Shape& shape);
// Adds leading axes of extent 1.
Value with_rank(Value x, int rank);
// Either side's extents of 1 give way to the other's.
Value broadcast(Value x, const Shape& shape);
// The smallest value that broadcasts to x.
Value unbroadcast(Value x);
// One Int index for each axis of data, broadcast together. Each is clamped into its axis.
Value gather(Value data, const std::vector<Value>& indices);
// Gathers along one axis. `index` has x's rank and is broadcast along the other axes.
Value gather_axis(Value x, int axis, Value index);

// Fails unless the axis is in [-rank, rank).
int normalize_axis(int64_t axis, int rank);
std::vector<int> inverse_order(const std::vector<int>& order);

}  // namespace tensorpass
