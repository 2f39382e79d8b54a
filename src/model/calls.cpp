// Works out a routine's sizes from its inputs, and converts its tensors to and from the form that it declares.
#include "model/calls.h"

#include <algorithm>

#include "base/error.h"
#include "model/operations.h"

namespace tensorpass {
namespace {

Value pack_pairs(Value x) {
  const Dim count = element_count(x.shape());
  const Dim words = pair_count(x.shape());
  const Value flat = pad(reshape(x, {count}), PadMode::Constant, {0}, {words * 2 - count});
  return elementwise(ScalarOp::PackHalves, {slice_axis(flat, 0, 0, words, 2), slice_axis(flat, 0, 1, words, 2)});
}

Value unpack_pairs(Value words, const Shape& shape) {
  const Value column = reshape(words, {words.dim(0), 1});
  const Value pairs = concat({unary(ScalarOp::LowHalf, column), unary(ScalarOp::HighHalf, column)}, 1);
  return reshape(slice_axis(reshape(pairs, {words.dim(0) * 2}), 0, 0, element_count(shape)), shape);
}

// The values of the symbols that routine.h describes.
std::vector<Dim> input_extents(const Routine& routine, std::span<const Value> inputs) {
  const auto named =
      picture_extents(inputs.empty() ? Shape() : inputs[0].shape(), !inputs.empty() && routine.inputs[0].channels_last);
  std::vector<Dim> extents(named.begin(), named.end());
  for (const Value input : inputs) {
    Shape axes = input.shape();
    axes.resize(kMostRoutineAxes, 1);
    extents.insert(extents.end(), axes.begin(), axes.end());
  }
  return extents;
}

// `call` has the outputs' shapes, and gets the inputs' put before them.
std::vector<Value> add_call(GraphBuilder& builder, op::Call call, std::span<const Value> inputs,
                            std::span<const Value> parameters) {
  const std::shared_ptr<const Routine> routine = call.routine;
  const std::vector<Shape> output_shapes = std::exchange(call.shapes, {});
  std::vector<Value> operands;
  for (const RoutineTensor& declared : routine->inputs) {
    const Value input = convert(inputs[operands.size()], type_of(declared.element));
    call.shapes.push_back(input.shape());
    operands.push_back(declared.element == Element::Float16 ? pack_pairs(input) : input);
  }
  operands.insert(operands.end(), parameters.begin(), parameters.end());
  call.shapes.insert(call.shapes.end(), output_shapes.begin(), output_shapes.end());
  const Value token = builder.add(std::move(call), operands, Type::Int, {});

  std::vector<Value> results;
  for (const Shape& shape : output_shapes) {
    const op::Result result{static_cast<int>(results.size())};
    const Element element = routine->outputs[results.size()].element;
    results.push_back(element == Element::Float16
                          ? unpack_pairs(builder.add(result, {token}, Type::Int, {pair_count(shape)}), shape)
                          : builder.add(result, {token}, type_of(element), shape));
  }
  return results;
}

Value apply_function(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                     std::span<const Value> inputs, std::span<const Value> parameters) {
  std::vector<Value> operands;
  for (const Value input : inputs) operands.push_back(convert(input, Type::Float));
  for (const Value parameter : parameters) {
    const Value numbers = reshape(parameter, {element_count(parameter.shape())});
    for (int64_t index = 0; index < numbers.dim(0).constant(); ++index) {
      operands.push_back(reshape(slice_axis(numbers, 0, index, 1), {}));
    }
  }
  Value widest = operands[0];
  for (const Value operand : operands) widest = broadcast(widest, operand.shape());
  for (Value& operand : operands) operand = operand.rank() == 0 ? operand : with_rank(operand, widest.rank());
  return builder.add(op::Elementwise{ScalarOp::Function, routine}, operands, Type::Float, widest.shape());
}

}  // namespace

std::array<Dim, 4> picture_extents(const Shape& shape, bool channels_last) {
  Shape axes = shape;
  if (channels_last && axes.size() >= 3) std::rotate(axes.end() - 3, axes.end() - 1, axes.end());
  if (axes.size() < 3) axes.insert(axes.begin(), 3 - axes.size(), 1);
  return {element_count({axes.begin(), axes.end() - 3}), axes.end()[-3], axes.end()[-2], axes.back()};
}

std::vector<Value> call_routine(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                std::span<const Value> inputs, std::span<const Value> parameters) {
  if (routine->kind == RoutineKind::Function) return {apply_function(builder, routine, inputs, parameters)};
  const std::vector<Dim> extents = input_extents(*routine, inputs);
  const auto size = [&](const Dim& expression, const std::string& what) {
    Dim value = substitute(expression, extents);
    builder.require_at_least(value, 0, "has a " + what + " of {0}");
    return value;
  };
  op::Call call{.routine = routine, .scratch_bytes = size(routine->scratch_bytes, "scratch size")};
  for (const RoutineTensor& output : routine->outputs) {
    Shape& shape = call.shapes.emplace_back(output.shape ? Shape() : inputs[0].shape());
    for (const Dim& extent : output.shape.value_or(Shape())) shape.push_back(size(extent, "tensor with an extent"));
  }
  const auto [batch, channels, height, width] = picture_extents(call.shapes[0], routine->outputs[0].channels_last);
  call.grid = {ceil_div(width, routine->block[0]), ceil_div(height, routine->block[1]), 1};
  for (size_t axis = 0; routine->grid && axis < 3; ++axis) call.grid[axis] = size((*routine->grid)[axis], "grid");
  return add_call(builder, std::move(call), inputs, parameters);
}

std::vector<Value> call_with_shapes(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                    std::span<const Value> inputs, std::span<const Shape> output_shapes) {
  return add_call(builder, {routine, {output_shapes.begin(), output_shapes.end()}}, inputs, {});
}

}  // namespace tensorpass
