// The operations that compute: infers their shapes, and leaves out those that would do nothing.
#include "model/operations.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/node_kinds.h"
#include "model/shape_rules.h"

namespace tensorpass {
namespace {

using namespace shape_rules;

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

}  // namespace tensorpass
