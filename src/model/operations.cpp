// Infers each operation's shape, and leaves out the operations that would do nothing.
#include "model/operations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "model/node_kinds.h"

namespace tensorpass {
namespace {

// Wider joins become trees, which keeps the planner's kernels small.
constexpr size_t kMaxConcatInputs = 6;

std::string shape_text(Value x) { return to_string(x.shape(), x.builder().symbols()); }

std::string unit_of(size_t axis, size_t rank) {
  static constexpr std::array kImageUnits{"images", "channels", "rows", "columns"};
  return rank == 4 ? kImageUnits[axis] : fmt::format("elements on axis {}", axis);
}

// The extent of two that must be equal.
Dim unify(GraphBuilder& builder, const Dim& a, const Dim& b, const char* verb, size_t axis, size_t rank) {
  if (a == b) return a;
  builder.require_equal(a, b, fmt::format("{0} {{0}} {1} to {{1}} {1}", verb, unit_of(axis, rank)));
  return b.constant() ? b : a;
}

Shape broadcast_shapes(GraphBuilder& builder, Shape a, Shape b) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (size_t i = 0; i < rank; ++i) {
    if (b[i] != 1) a[i] = a[i] == 1 ? b[i] : unify(builder, a[i], b[i], "matches", i, rank);
  }
  return a;
}

Shape common_shape(const std::vector<Value>& values) {
  Shape shape;
  for (const Value value : values) shape = broadcast_shapes(value.builder(), shape, value.shape());
  return shape;
}

// Gives each value the rank of `shape`, unless it has rank 0.
std::vector<Value> aligned(std::vector<Value> values, const Shape& shape) {
  for (Value& value : values) {
    if (value.rank() != 0) value = with_rank(value, static_cast<int>(shape.size()));
  }
  return values;
}

bool is_number(Value x, double number) {
  const Tensor* tensor = x.tensor();
  if (tensor == nullptr || x.rank() != 0) return false;
  return (x.type() == Type::Float ? tensor->floats[0] : static_cast<double>(tensor->ints[0])) == number;
}

// Whether a Float is a whole number by the way in which it was made, as a quantiser's result is.
bool is_whole(Value x, int depth = 4) {
  using enum ScalarOp;
  if (const Tensor* tensor = x.tensor()) {
    return std::ranges::all_of(tensor->floats, [](float element) { return element == std::floor(element); });
  }
  const auto* node = x.node().as<op::Elementwise>();
  if (node == nullptr || depth == 0) return false;
  if (node->op == Round || node->op == Floor || node->op == ToFloat) return true;
  return (node->op == Add || node->op == Min || node->op == Max) && is_whole(x.input(0), depth - 1) &&
         is_whole(x.input(1), depth - 1);
}

// A cheaper equal of the operation, if there is one.
Value shortcut(ScalarOp op, const std::vector<Value>& x) {
  using enum ScalarOp;
  if (op == Add || op == Multiply) {
    const double neutral = op == Add ? 0 : 1;
    if (is_number(x[0], neutral)) return x[1];
    if (is_number(x[1], neutral)) return x[0];
  }
  if (op == Subtract && is_number(x[1], 0)) return x[0];
  if ((op == Divide || op == FloorDivide || op == Power) && is_number(x[1], 1)) return x[0];
  if (op == Power && is_number(x[1], 2)) return x[0] * x[0];
  if (op == Power && is_number(x[1], 3)) return x[0] * x[0] * x[0];
  if (op == Power && is_number(x[1], 0.5)) return unary(Sqrt, x[0]);
  if (op == Select && (is_number(x[0], 1) || x[1] == x[2])) return x[1];
  if (op == Select && is_number(x[0], 0)) return x[2];
  if (op == ToFloat && is_elementwise(x[0].node(), ToInt)) {
    const Value original = x[0].input(0);
    if (original.type() == Type::Float && is_whole(original)) return original;
  }
  return {};
}

bool accepts(ScalarOp op, Type type) {
  using enum ScalarOp;
  if (op <= Abs) return type != Type::Bool;
  if (op == FloorDivide) return type == Type::Int;
  if (op <= IsNan) return type == Type::Float;
  if (op == And || op == Or || op == Not) return type == Type::Bool;
  if (op == ToFloat || op == ToInt) return type != result_type(op, type);
  return true;
}

std::vector<Value> typed_operands(ScalarOp op, const std::vector<Operand>& operands) {
  const size_t first = op == ScalarOp::Select ? 1 : 0;
  GraphBuilder* builder = nullptr;
  Type type = Type::Float;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].value) continue;
    builder = &operands[i].value.builder();
    if (i >= first) type = operands[i].value.type();
  }
  if (builder == nullptr || std::ssize(operands) != operand_count(op)) {
    fail(ErrorCode::Internal, "scalar operation {} lacks an operand", static_cast<int>(op));
  }
  std::vector<Value> values;
  for (const Operand& operand : operands) {
    const Type wanted = values.size() < first ? Type::Bool : type;
    if (operand.value) {
      values.push_back(operand.value);
    } else {
      values.push_back(operand.extent ? convert(builder->extent(*operand.extent), wanted)
                                      : builder->scalar(operand.number, wanted));
    }
    if (values.back().type() != wanted || !accepts(op, type)) {
      fail(ErrorCode::InvalidInput, "its operands have the wrong element types");
    }
  }
  return values;
}

int64_t image_channels(Value x) {
  if (x.rank() != 4 || x.type() != Type::Float) {
    fail(ErrorCode::InvalidInput, "it needs floats with four axes, and has {}", shape_text(x));
  }
  const auto channels = x.dim(1).constant();
  if (!channels) fail(ErrorCode::Unsupported, "the channel count of {} is not constant", shape_text(x));
  return *channels;
}

const std::vector<int64_t>& filter_shape(Value weights, int groups) {
  const Tensor* tensor = weights.tensor();
  if (tensor == nullptr) fail(ErrorCode::Unsupported, "its weights are not constant");
  if (weights.rank() != 4 || tensor->floats.empty() || groups < 1 || tensor->shape[0] % groups != 0) {
    fail(ErrorCode::InvalidInput, "weights of shape {} cannot form {} groups", shape_text(weights), groups);
  }
  return tensor->shape;
}

// How many windows fit along y (side 0) or x (side 1).
Dim window_count(Value x, size_t side, int64_t padding, int64_t window, int stride, int dilation) {
  if (window < 1 || stride < 1 || dilation < 1) {
    fail(ErrorCode::InvalidInput, "its window, stride and dilation must be positive");
  }
  const Dim needed = Dim(window - 1) * dilation + 1 - padding;
  const Dim& extent = x.shape()[2 + side];
  x.builder().require_at_least(extent, needed, fmt::format("has {{0}} {} and needs {{1}}", unit_of(2 + side, 4)));
  return floor_div(extent - needed, stride) + 1;
}

// Slices what a Broadcast repeats, or the one part of a Concat that the slice lies in.
Value slice_of_source(Value x, op::Slice range, Shape shape) {
  if (is_any<op::Broadcast>(x.node())) {
    const Value source = with_rank(x.input(0), x.rank());
    const Shape full = shape;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (source.shape()[i] != 1) continue;
      range.starts[i] = 0;
      shape[i] = 1;
    }
    return broadcast(slice(source, range.starts, range.steps, shape), full);
  }
  const auto* join = x.node().as<op::Concat>();
  if (join == nullptr || range.steps[static_cast<size_t>(join->axis)] != 1) return {};
  Dim& start = range.starts[static_cast<size_t>(join->axis)];
  for (size_t i = 0; i < x.node().inputs.size() && known_at_least(start, 0); ++i) {
    const Dim& extent = x.input(i).dim(join->axis);
    if (known_at_least(extent, start + shape[static_cast<size_t>(join->axis)])) {
      return slice(x.input(i), range.starts, range.steps, shape);
    }
    start = start - extent;
  }
  return {};
}

// Keeps a Broadcast outermost, where its consumers can see through it, if the reshape only moves axes of extent 1.
Value reshape_of_broadcast(Value x, const Shape& shape) {
  if (!is_any<op::Broadcast>(x.node())) return {};
  if (x.input(0).rank() == 0) return broadcast(x.input(0), shape);
  Shape source(shape.size(), 1);
  size_t next = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) continue;
    while (next < shape.size() && shape[next] == 1) ++next;
    if (next == shape.size() || shape[next] != x.dim(axis)) return {};
    source[next++] = x.input(0).dim(axis);
  }
  return broadcast(reshape(x.input(0), source), shape);
}

}  // namespace

Value elementwise(ScalarOp op, const std::vector<Operand>& operands) {
  std::vector<Value> values = typed_operands(op, operands);
  const Shape shape = common_shape(values);
  std::ranges::transform(values, values.begin(), unbroadcast);
  if (const Value same = shortcut(op, values)) return broadcast(same, shape);
  values = aligned(values, shape);
  const Type type = result_type(op, values.back().type());
  return broadcast(values[0].builder().add(op::Elementwise{op}, values, type, common_shape(values)), shape);
}

Value unary(ScalarOp op, Value x) { return elementwise(op, {x}); }
Value operator+(Value a, const Operand& b) { return elementwise(ScalarOp::Add, {a, b}); }
Value operator-(Value a, const Operand& b) { return elementwise(ScalarOp::Subtract, {a, b}); }
Value operator*(Value a, const Operand& b) { return elementwise(ScalarOp::Multiply, {a, b}); }
Value operator/(Value a, const Operand& b) { return elementwise(ScalarOp::Divide, {a, b}); }
Value operator+(double a, Value b) { return b + a; }
Value operator-(double a, Value b) { return elementwise(ScalarOp::Subtract, {a, b}); }
Value operator*(double a, Value b) { return b * a; }
Value operator/(double a, Value b) { return elementwise(ScalarOp::Divide, {a, b}); }
Value operator-(Value x) { return unary(ScalarOp::Negate, x); }
Value minimum(Value a, const Operand& b) { return elementwise(ScalarOp::Min, {a, b}); }
Value maximum(Value a, const Operand& b) { return elementwise(ScalarOp::Max, {a, b}); }
Value clamp(Value x, const Operand& low, const Operand& high) { return minimum(maximum(x, low), high); }
Value power(Value base, const Operand& exponent) { return elementwise(ScalarOp::Power, {base, exponent}); }
Value less(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Less, {a, b}); }
Value less_or_equal(const Operand& a, const Operand& b) { return elementwise(ScalarOp::LessOrEqual, {a, b}); }
Value equal(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Equal, {a, b}); }

Value select(Value condition, const Operand& a, const Operand& b) {
  return elementwise(ScalarOp::Select, {condition, a, b});
}

Value convert(Value x, Type type) {
  if (x.type() == type) return x;
  if (type == Type::Bool) return unary(ScalarOp::Not, equal(x, 0));
  return unary(type == Type::Float ? ScalarOp::ToFloat : ScalarOp::ToInt, x);
}

Value conv(Value x, Value weights, const op::Conv& conv, Pair end_pads) {
  const int64_t channels = image_channels(x);
  const auto& filter = filter_shape(weights, conv.groups);
  x.builder().require_equal(channels, Dim(filter[1]) * conv.groups, "has {0} channels and weights for {1}");
  Shape shape{x.dim(0), filter[0]};
  for (size_t i = 0; i < 2; ++i) {
    const int64_t padding = int64_t{conv.pads[i]} + end_pads[i];
    shape.push_back(window_count(x, i, padding, filter[2 + i], conv.strides[i], conv.dilations[i]));
  }
  return x.builder().add(conv, {x, weights}, Type::Float, shape);
}

Value conv_transpose(Value x, Value weights, const op::ConvTranspose& conv, const Dim& height, const Dim& width) {
  const int64_t channels = image_channels(x);
  const auto& filter = filter_shape(weights, conv.groups);
  GraphBuilder& builder = x.builder();
  builder.require_equal(channels, filter[0], "has {0} channels and weights for {1}");
  builder.require_at_least(height, 1, "would give {0} rows");
  builder.require_at_least(width, 1, "would give {0} columns");
  return builder.add(conv, {x, weights}, Type::Float, {x.dim(0), Dim(filter[1]) * conv.groups, height, width});
}

Value pool(Value x, const op::Pool& pool) {
  const int64_t channels = image_channels(x);
  Shape shape{x.dim(0), channels};
  for (size_t i = 0; i < 2; ++i)
    shape.push_back(window_count(x, i, 0, pool.window[i], pool.strides[i], pool.dilations[i]));
  if (pool.window == Pair{1, 1}) return slice(x, {0, 0, 0, 0}, {1, 1, pool.strides[0], pool.strides[1]}, shape);
  return x.builder().add(pool, {x}, Type::Float, shape);
}

Value upsample(Value x, Pair factors) {
  const int64_t channels = image_channels(x);
  if (factors == Pair{1, 1}) return x;
  return x.builder().add(op::Upsample{factors}, {x}, Type::Float,
                         {x.dim(0), channels, x.dim(2) * factors[0], x.dim(3) * factors[1]});
}

Value depth_to_space(Value x, int block, bool crd) {
  const int64_t channels = image_channels(x);
  const int64_t area = int64_t{block} * block;
  if (block < 1 || channels % area != 0) {
    fail(ErrorCode::InvalidInput, "{0} channels do not fill blocks of {1}x{1}", channels, block);
  }
  if (block == 1) return x;
  return x.builder().add(op::DepthToSpace{block, crd}, {x}, Type::Float,
                         {x.dim(0), channels / area, x.dim(2) * block, x.dim(3) * block});
}

Value matmul(Value a, Value b) {
  GraphBuilder& builder = a.builder();
  if (a.rank() < 2 || b.rank() < 2 || a.type() != Type::Float || b.type() != Type::Float) {
    fail(ErrorCode::InvalidInput, "it needs matrices of floats, and has {} and {}", shape_text(a), shape_text(b));
  }
  builder.require_equal(a.dim(-1), b.dim(-2), "multiplies {0} columns by {1} rows");
  Shape shape =
      broadcast_shapes(builder, {a.shape().begin(), a.shape().end() - 2}, {b.shape().begin(), b.shape().end() - 2});
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  if (a.dim(-1) == 0) return broadcast(builder.scalar(0), shape);
  return builder.add(op::MatMul{}, aligned({a, b}, shape), Type::Float, shape);
}

Value reduce(Value x, Reduction reduction, std::vector<int> axes) {
  Shape shape = x.shape();
  for (int& axis : axes) {
    axis = normalize_axis(axis, x.rank());
    shape[static_cast<size_t>(axis)] = 1;
  }
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  std::erase_if(axes, [&](int axis) { return x.dim(axis) == 1; });
  if (axes.empty()) return x;
  if (x.type() == Type::Bool) return convert(reduce(convert(x, Type::Int), reduction, axes), Type::Bool);
  return x.builder().add(op::Reduce{reduction, axes}, {x}, x.type(), shape);
}

Value mean(Value x, const std::vector<int>& axes) {
  const Value sum = reduce(x, Reduction::Sum, axes);
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sum.dim(axis) == 1) count = count * x.dim(axis);
  }
  return sum / count;
}

Value pad(Value x, PadMode mode, const std::vector<Dim>& before, const std::vector<Dim>& after, float value) {
  Shape shape = x.shape();
  if (before.size() != shape.size() || after.size() != shape.size()) {
    fail(ErrorCode::InvalidInput, "it has {} pads for {} axes", before.size() + after.size(), shape.size());
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    for (const Dim& amount : {before[i], after[i]}) x.builder().require_at_least(amount, 0, "pads by {0}");
    if (mode != PadMode::Constant) x.builder().require_at_least(shape[i], 1, "extends an axis of {0} elements");
    shape[i] = shape[i] + before[i] + after[i];
  }
  if (shape == x.shape()) return x;
  return x.builder().add(op::Pad{mode, before, mode == PadMode::Constant ? value : 0}, {x}, x.type(), shape);
}

Value slice(Value x, const std::vector<Dim>& starts, const std::vector<int64_t>& steps, const Shape& shape) {
  op::Slice slice{starts, steps};
  bool whole = shape == x.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) slice.steps[i] = 1;
    whole = whole && starts[i] == 0 && slice.steps[i] == 1;
  }
  if (whole) return x;
  if (const auto* inner = x.node().as<op::Slice>()) {
    for (size_t i = 0; i < shape.size(); ++i) {
      slice.starts[i] = inner->starts[i] + starts[i] * inner->steps[i];
      slice.steps[i] *= inner->steps[i];
    }
    return tensorpass::slice(x.input(0), slice.starts, slice.steps, shape);
  }
  if (const Value inner = slice_of_source(x, slice, shape)) return inner;
  return x.builder().add(slice, {x}, x.type(), shape);
}

Value slice_axis(Value x, int axis, const Dim& start, const Dim& count, int64_t step) {
  const auto index = static_cast<size_t>(normalize_axis(axis, x.rank()));
  Shape shape = x.shape();
  std::vector<Dim> starts(shape.size());
  std::vector<int64_t> steps(shape.size(), 1);
  shape[index] = count;
  starts[index] = start;
  steps[index] = step;
  return slice(x, starts, steps, shape);
}

Value concat(const std::vector<Value>& parts, int axis) {
  if (parts.empty()) fail(ErrorCode::InvalidInput, "it has nothing to join");
  GraphBuilder& builder = parts[0].builder();
  axis = normalize_axis(axis, parts[0].rank());
  std::vector<Value> kept = parts;
  std::erase_if(
      kept, [&](Value part) { return element_count(part.shape()) == 0 && part.rank() > axis && part.dim(axis) == 0; });
  if (kept.size() <= 1) return kept.empty() ? parts[0] : kept[0];
  if (kept.size() > kMaxConcatInputs) {
    const auto width = static_cast<ptrdiff_t>(kMaxConcatInputs);
    std::vector<Value> groups;
    for (auto first = kept.begin(); first != kept.end();) {
      const auto last = first + std::min(width, kept.end() - first);
      groups.push_back(concat({first, last}, axis));
      first = last;
    }
    return concat(groups, axis);
  }
  Shape shape = kept[0].shape();
  for (const Value part : std::span(kept).subspan(1)) {
    if (part.rank() != kept[0].rank() || part.type() != kept[0].type() || axis >= part.rank()) {
      fail(ErrorCode::InvalidInput, "it joins {} to {}, of another rank or type", shape_text(kept[0]),
           shape_text(part));
    }
    for (size_t i = 0; i < shape.size(); ++i) {
      const Dim& extent = part.shape()[i];
      shape[i] =
          std::cmp_equal(i, axis) ? shape[i] + extent : unify(builder, shape[i], extent, "joins", i, shape.size());
    }
  }
  return builder.add(op::Concat{axis}, kept, kept[0].type(), shape);
}

Value transpose(Value x, const std::vector<int>& order) {
  std::vector<int> identity(x.shape().size());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::ranges::is_permutation(order, identity)) {
    fail(ErrorCode::InvalidInput, "its order is no permutation of the axes of {}", shape_text(x));
  }
  if (order == identity) return x;
  if (const auto* inner = x.node().as<op::Transpose>()) {
    std::vector<int> combined = order;
    for (int& axis : combined) axis = inner->order[static_cast<size_t>(axis)];
    return transpose(x.input(0), combined);
  }
  Shape shape;
  for (const int axis : order) shape.push_back(x.dim(axis));
  return x.builder().add(op::Transpose{order}, {x}, x.type(), shape);
}

Value reshape(Value x, const Shape& shape) {
  if (shape == x.shape()) return x;
  x.builder().require_equal(element_count(x.shape()), element_count(shape), "reshapes {0} elements to {1}");
  if (is_any<op::Reshape>(x.node())) x = x.input(0);
  if (shape == x.shape()) return x;
  if (const Value inner = reshape_of_broadcast(x, shape)) return inner;
  return x.builder().add(op::Reshape{}, {x}, x.type(), shape);
}

Value with_rank(Value x, int rank) {
  Shape shape = x.shape();
  if (rank > x.rank()) shape.insert(shape.begin(), static_cast<size_t>(rank - x.rank()), 1);
  return reshape(x, shape);
}

Value broadcast(Value x, const Shape& shape) {
  if (shape == x.shape()) return x;
  Shape full = broadcast_shapes(x.builder(), x.shape(), shape);
  x = with_rank(x, static_cast<int>(full.size()));
  for (size_t i = 0; i < full.size(); ++i) {
    if (x.shape()[i] != 1) full[i] = x.shape()[i];
  }
  if (full == x.shape()) return x;
  return x.builder().add(op::Broadcast{}, {unbroadcast(x)}, x.type(), full);
}

Value unbroadcast(Value x) {
  if (is_any<op::Broadcast>(x.node())) x = x.input(0);
  const Tensor* tensor = x.tensor();
  if (tensor == nullptr || x.rank() == 0 || element_count(x.shape()) == 0) return x;
  const auto differ = [](float a, float b) { return std::bit_cast<uint32_t>(a) != std::bit_cast<uint32_t>(b); };
  if (std::ranges::adjacent_find(tensor->floats, differ) != tensor->floats.end()) return x;
  if (std::ranges::adjacent_find(tensor->ints, std::not_equal_to()) != tensor->ints.end()) return x;
  if (x.type() == Type::Float) return x.builder().scalar(tensor->floats[0]);
  return x.builder().constant({x.type(), {}, {}, {tensor->ints[0]}});
}

Value gather(Value data, const std::vector<Value>& indices) {
  const auto is_int = [](Value index) { return index.type() == Type::Int; };
  if (std::ssize(indices) != data.rank() || !std::ranges::all_of(indices, is_int)) {
    fail(ErrorCode::InvalidInput, "it needs an integer index for each axis of {}", shape_text(data));
  }
  if (indices.empty()) return data;
  const Shape shape = common_shape(indices);
  if (element_count(shape) != 0) {
    for (const Dim& extent : data.shape()) data.builder().require_at_least(extent, 1, "gathers from {0} elements");
  }
  std::vector<Value> inputs = indices;
  std::ranges::transform(inputs, inputs.begin(), unbroadcast);
  inputs = aligned(inputs, shape);
  inputs.insert(inputs.begin(), data);
  return data.builder().add(op::Gather{}, inputs, data.type(), shape);
}

Value gather_axis(Value x, int axis, Value index) {
  axis = normalize_axis(axis, x.rank());
  std::vector<Value> indices;
  indices.reserve(x.shape().size());
  for (int i = 0; i < x.rank(); ++i) indices.push_back(i == axis ? index : x.builder().iota(x.dim(i), i, x.rank()));
  return gather(x, indices);
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail(ErrorCode::InvalidInput, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[static_cast<size_t>(order[i])] = static_cast<int>(i);
  return inverse;
}

}  // namespace tensorpass
