// Lowers the operators that make tensors or rearrange them without looking at an index tensor.
#include <algorithm>
#include <cmath>

#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

// A slice's bound of this size or more stands for the end of the axis.
constexpr int64_t kFar = (int64_t{1} << 31) - 2;
constexpr int64_t kMaxSequenceLength = 4096;

Value constant_of(const Call& call, const TensorProto& proto) {
  if (!proto.tensor) fail(ErrorCode::Unsupported, "it holds {} elements", to_string(proto.type));
  return call.builder().constant(proto.tensor);
}

void lower_constant(Call& call) {
  GraphBuilder& builder = call.builder();
  if (const Attribute* value = call.attribute("value"); value != nullptr && value->tensor) {
    call.give(constant_of(call, *value->tensor), value->tensor->type);
  } else if (const Attribute* reals = call.attribute("value_floats")) {
    call.give(builder.constant({Type::Float, {std::ssize(reals->reals)}, reals->reals, {}}));
  } else if (const Attribute* integers = call.attribute("value_ints")) {
    call.give(builder.constant({Type::Int, {std::ssize(integers->integers)}, {}, integers->integers}));
  } else if (call.attribute("value_float") != nullptr) {
    call.give(builder.scalar(call.real("value_float", 0)));
  } else {
    call.give(builder.extent(call.integer("value_int")));
  }
}

Shape shape_input(const Call& call, size_t index) {
  Shape shape = call.extents(index);
  for (const Dim& extent : shape) call.builder().require_at_least(extent, 0, "asks for an extent of {0}");
  return shape;
}

void lower_constant_of_shape(Call& call) {
  const Attribute* value = call.attribute("value");
  if (value == nullptr || !value->tensor) return call.give(broadcast(call.builder().scalar(0), shape_input(call, 0)));
  call.give(broadcast(reshape(constant_of(call, *value->tensor), {}), shape_input(call, 0)), value->tensor->type);
}

void lower_shape(Call& call) {
  const Shape& shape = call.input().shape();
  const int64_t rank = std::ssize(shape);
  const auto position = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = position(call.integer("start", 0));
  const int64_t end = std::max(start, position(call.integer("end", rank)));
  call.give(extents_value(call.builder(), {shape.begin() + start, shape.begin() + end}), ElementType::Int64);
}

// A constant count is clamped to zero; a symbolic one is required not to need it, which keeps its form simple.
Dim element_total(GraphBuilder& builder, const Dim& count) {
  if (known_at_least(0, count)) return 0;
  builder.require_at_least(count, 0, "would give {0} elements along an axis");
  return count;
}

void lower_range(Call& call) {
  GraphBuilder& builder = call.builder();
  const Value start = reshape(call.input(0), {});
  const Value step = reshape(call.input(2), {});
  const Value shortfall = start - reshape(call.input(1), {});
  const Value floored = start.type() == Type::Int ? elementwise(ScalarOp::FloorDivide, {shortfall, step})
                                                  : convert(unary(ScalarOp::Floor, shortfall / step), Type::Int);
  const auto count = builder.symbolic(floored);
  if (!count) fail(ErrorCode::Unsupported, "its length depends on a tensor's values\n  export its bounds as constants");
  const Value index = builder.iota(element_total(builder, 0 - count->front().numerator), 0, 1);
  call.give(convert(index, start.type()) * step + start);
}

void lower_reshape(Call& call) {
  const Value x = call.input();
  Shape shape = call.extents("shape", 1).value_or(Shape{});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && !call.flag("allowzero")) shape[i] = x.dim(static_cast<int>(i));
  }
  if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    *open = floor_div(element_count(x.shape()), element_count(shape));
  }
  for (const Dim& extent : shape) call.builder().require_at_least(extent, 0, "asks for an extent of {0}");
  call.give(reshape(x, shape));
}

void lower_flatten(Call& call) {
  const Shape& shape = call.input().shape();
  const int axis = call.integer("axis", 1) == std::ssize(shape) ? call.input().rank() : call.axis(1);
  const auto split = shape.begin() + axis;
  call.give(reshape(call.input(), {element_count({shape.begin(), split}), element_count({split, shape.end()})}));
}

void lower_squeeze(Call& call) {
  const Value x = call.input();
  const std::vector<int> axes = normalize_axes(call.constant_integers("axes", 1).value_or(Integers{}), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.dim(axis) != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
  }
  call.give(reshape(x, shape));
}

Value unsqueeze(Value x, const Integers& given) {
  std::vector<int> axes = normalize_axes(given, x.rank() + small_integer(std::ssize(given), 0, "number of axes"));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

void lower_transpose(Call& call) {
  const Value x = call.input();
  std::vector<int> order = axes_from(0, x.rank());
  std::ranges::reverse(order);
  if (call.attribute("perm") != nullptr) order = normalize_axes(call.integers("perm"), x.rank());
  call.give(transpose(x, order));
}

// A slice's bound, counted from the front and clamped into [low, extent + low].
Dim slice_bound(GraphBuilder& builder, const Dim& given, const Dim& extent, int64_t low) {
  if (known_at_least(given, kFar)) return extent + low;
  if (known_at_least(-kFar, given)) return low;
  if (builder.proves_at_least(-1, given)) {
    return builder.proves_at_least(extent + given, low) ? extent + given : max(extent + given, low);
  }
  builder.require_at_least(given, 0, "slices at {0}");
  return builder.proves_at_least(extent + low, given) ? given : min(given, extent + low);
}

Value slice_one_axis(Value x, int axis, Dim start, Dim end, int64_t step) {
  GraphBuilder& builder = x.builder();
  const Dim& extent = x.dim(axis);
  if (step == 0) fail(ErrorCode::InvalidInput, "a step is zero");
  step = std::clamp(step, -kFar, kFar);
  if (step < 0) {
    start = max(slice_bound(builder, start, extent, -1), min(extent - 1, 0));
    end = slice_bound(builder, end, extent, -1);
    return slice_axis(x, axis, start, element_total(builder, ceil_div(start - end, -step)), step);
  }
  // These clamps would only ever make the result empty, which element_total deals with.
  if (!builder.proves_at_least(start, 0) || known_at_least(start, kFar)) start = slice_bound(builder, start, extent, 0);
  end = known_at_least(-1, end) && known_at_least(end, -kFar) ? extent + end : slice_bound(builder, end, extent, 0);
  return slice_axis(x, axis, start, element_total(builder, ceil_div(end - start, step)), step);
}

void lower_slice(Call& call) {
  Value x = call.input();
  const auto starts = call.extents("starts", 1).value_or(Shape{});
  const auto ends = call.extents("ends", 2).value_or(Shape{});
  const auto named = call.constant_integers("axes", 3);
  const std::vector<int> axes =
      named ? normalize_axes(*named, x.rank()) : axes_from(0, static_cast<int>(starts.size()));
  const Integers steps = call.constant_integers("steps", 4).value_or(Integers(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail(ErrorCode::InvalidInput, "its starts, ends, axes and steps differ in number");
  }
  for (size_t i = 0; i < axes.size(); ++i) x = slice_one_axis(x, axes[i], starts[i], ends[i], steps[i]);
  call.give(x);
}

std::vector<Value> split(Value x, int axis, const std::vector<Dim>& sizes) {
  std::vector<Dim> starts{0};
  for (const Dim& size : sizes) {
    x.builder().require_at_least(size, 0, "splits off {0} elements");
    starts.push_back(starts.back() + size);
  }
  x.builder().require_equal(x.dim(axis), starts.back(), "splits {0} elements into parts that add up to {1}");
  std::vector<Value> parts;
  parts.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(slice_axis(x, axis, starts[i], sizes[i]));
  return parts;
}

// The last chunk takes what is left.
std::vector<Dim> chunks(const Dim& extent, const Dim& size, int64_t count) {
  std::vector<Dim> sizes(static_cast<size_t>(count), size);
  if (count > 0) sizes.back() = extent - size * (count - 1);
  return sizes;
}

void lower_split(Call& call) {
  const int axis = call.axis(0);
  const Dim& extent = call.input().dim(axis);
  const auto count = static_cast<int64_t>(call.output_count());
  std::vector<Dim> sizes = call.extents("split", 1).value_or(Shape{});
  if (sizes.empty()) sizes = chunks(extent, ceil_div(extent, count), count);
  if (std::ssize(sizes) != count) fail(ErrorCode::InvalidInput, "it has {} sizes for {} outputs", sizes.size(), count);
  const std::vector<Value> parts = split(call.input(), axis, sizes);
  for (size_t i = 0; i < parts.size(); ++i) call.set_output(i, parts[i]);
}

void lower_split_to_sequence(Call& call) {
  const int axis = call.axis(0);
  const Dim& extent = call.input().dim(axis);
  std::vector<Dim> sizes = call.has_input(1) ? call.extents(1) : std::vector<Dim>{1};
  if (!call.has_input(1) || call.input(1).rank() == 0) {
    const auto count = ceil_div(extent, sizes[0]).constant();
    if (!count || *count < 0) fail(ErrorCode::Unsupported, "the number of its parts depends on the input's size");
    sizes = chunks(extent, sizes[0], std::min(*count, kMaxSequenceLength + 1));
  }
  if (std::ssize(sizes) > kMaxSequenceLength)
    fail(ErrorCode::Unsupported, "it has more than {} parts", kMaxSequenceLength);
  std::vector<Value> parts = split(call.input(), axis, sizes);
  if (!call.has_input(1) && !call.flag("keepdims", true)) {
    Shape shape = call.input().shape();
    shape.erase(shape.begin() + axis);
    for (Value& part : parts) part = reshape(part, shape);
  }
  call.give_sequence(parts);
}

void lower_sequence_at(Call& call) {
  const std::vector<Value>& sequence = call.sequence(0);
  const Integers position = call.constant_integers("position", 1).value_or(Integers{});
  if (position.size() != 1) fail(ErrorCode::InvalidInput, "it needs one position");
  call.give(sequence[static_cast<size_t>(normalize_axis(position[0], static_cast<int>(sequence.size())))]);
}

void lower_concat_from_sequence(Call& call) {
  std::vector<Value> parts = call.sequence(0);
  const int64_t axis = call.integer("axis");
  if (call.flag("new_axis")) {
    for (Value& part : parts) part = unsqueeze(part, {axis});
  }
  call.give(concat(parts, parts.empty() ? 0 : normalize_axis(axis, parts[0].rank())));
}

void lower_tile(Call& call) {
  const Value x = call.input();
  const Shape repeats = shape_input(call, 1);
  if (std::ssize(repeats) != x.rank())
    fail(ErrorCode::InvalidInput, "it has {} repeats for {} axes", repeats.size(), x.rank());
  Shape shape;
  std::vector<Dim> after;
  bool only_broadcasts = true;
  for (size_t i = 0; i < repeats.size(); ++i) {
    shape.push_back(x.shape()[i] * repeats[i]);
    after.push_back(shape[i] - x.shape()[i]);
    only_broadcasts = only_broadcasts && (x.shape()[i] == 1 || repeats[i] == 1);
  }
  if (element_count(shape) == 0) return call.give(broadcast(call.builder().scalar(0, x.type()), shape));
  call.give(only_broadcasts ? broadcast(x, shape) : pad(x, PadMode::Wrap, Shape(shape.size()), after));
}

// Crops by the negative amounts, and sets them to zero.
Value crop_by_pads(Value x, std::vector<Dim>& before, std::vector<Dim>& after) {
  const auto take_negative = [&](Dim& amount) {
    const Dim cropped = x.builder().proves_at_least(0, amount) ? 0 - amount : 0;
    amount = amount + cropped;
    return cropped;
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim start = take_negative(before[static_cast<size_t>(axis)]);
    const Dim count = x.dim(axis) - start - take_negative(after[static_cast<size_t>(axis)]);
    x.builder().require_at_least(count, 0, "crops an axis to {0} elements");
    x = slice_axis(x, axis, start, count);
  }
  return x;
}

void lower_pad(Call& call) {
  GraphBuilder& builder = call.builder();
  const int rank = call.input().rank();
  const auto mode = static_cast<PadMode>(call.choice("mode", {"constant", "edge", "reflect", "wrap"}));
  const auto pads = call.extents("pads", 1).value_or(Shape{});
  const auto named = call.constant_integers("axes", 3);
  const std::vector<int> axes = named ? normalize_axes(*named, rank) : axes_from(0, rank);
  if (pads.size() != 2 * axes.size())
    fail(ErrorCode::InvalidInput, "it has {} pads for {} axes", pads.size(), axes.size());
  std::vector<Dim> before(static_cast<size_t>(rank));
  std::vector<Dim> after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    before[static_cast<size_t>(axes[i])] = pads[i];
    after[static_cast<size_t>(axes[i])] = pads[i + axes.size()];
  }
  const Value x = crop_by_pads(call.input(), before, after);
  const bool has_fill = mode == PadMode::Constant && call.has_input(2) && element_count(call.input(2).shape()) != 0;
  if (!has_fill || call.input(2).tensor() != nullptr) {
    return call.give(pad(x, mode, before, after, has_fill ? call.constant_reals(2)[0] : call.real("value", 0)));
  }
  const Value inside = pad(broadcast(builder.scalar(1, Type::Bool), x.shape()), mode, before, after);
  call.give(select(inside, pad(x, mode, before, after), reshape(call.input(2), {})));
}

void lower_depth_to_space(Call& call) {
  const Value x = convert(call.input(), Type::Float);
  const int block = small_integer(call.integer("blocksize"), 1, "block size");
  call.give(convert(depth_to_space(x, block, call.choice("mode", {"DCR", "CRD"}) == 1), call.input().type()));
}

void lower_space_to_depth(Call& call) {
  const Value x = call.input();
  const int block = small_integer(call.integer("blocksize"), 1, "block size");
  const Dim height = floor_div(x.dim(2), block);
  const Dim width = floor_div(x.dim(3), block);
  call.builder().require_equal(x.dim(2), height * block, "has {0} rows, and its blocks cover {1}");
  call.builder().require_equal(x.dim(3), width * block, "has {0} columns, and its blocks cover {1}");
  const Value blocks = transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), {0, 3, 5, 1, 2, 4});
  call.give(reshape(blocks, {x.dim(0), x.dim(1) * block * block, height, width}));
}

constexpr auto kShapeOperators = std::to_array<Operator>({
    {"Concat", "axis", [](Call& call) { call.give(concat(call.inputs(), call.axis(1))); }},
    {"ConcatFromSequence", "axis new_axis", lower_concat_from_sequence},
    {"Constant", "value value_float value_floats value_int value_ints", lower_constant},
    {"ConstantOfShape", "value", lower_constant_of_shape},
    {"DepthToSpace", "blocksize mode", lower_depth_to_space},
    {"Expand", "", [](Call& call) { call.give(broadcast(call.input(), shape_input(call, 1))); }},
    {"Flatten", "axis", lower_flatten},
    {"Pad", "mode pads value", lower_pad},
    {"Range", "", lower_range},
    {"Reshape", "allowzero shape", lower_reshape},
    {"SequenceAt", "", lower_sequence_at},
    {"SequenceConstruct", "", [](Call& call) { call.give_sequence(call.inputs()); }},
    {"Shape", "start end", lower_shape},
    {"Size", "",
     [](Call& call) { call.give(call.builder().extent(element_count(call.input().shape())), ElementType::Int64); }},
    {"Slice", "starts ends axes", lower_slice},
    {"SpaceToDepth", "blocksize", lower_space_to_depth},
    {"Split", "axis split num_outputs", lower_split},
    {"SplitToSequence", "axis keepdims", lower_split_to_sequence},
    {"Squeeze", "axes", lower_squeeze},
    {"Tile", "", lower_tile},
    {"Transpose", "perm", lower_transpose},
    {"Unsqueeze", "axes",
     [](Call& call) { call.give(unsqueeze(call.input(), call.constant_integers("axes", 1).value_or(Integers{}))); }},
});

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace tensorpass::onnx
