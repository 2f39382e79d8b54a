// Lowers the operators that select elements by index.
#include <algorithm>

#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

constexpr int64_t kMaxScatteredElements = int64_t{1} << 24;

// Counts negative indices from the end, and checks constant ones.
Value from_front(Value index, const Dim& extent) {
  if (index.type() != Type::Int) fail(ErrorCode::InvalidInput, "its indices are not integers");
  if (const Tensor* known = index.tensor(); known != nullptr && !known->ints.empty()) {
    const auto [least, most] = std::ranges::minmax(known->ints);
    index.builder().require_at_least(extent, max(Dim(most) + 1, 0 - Dim(least)), "has {0} elements and indexes {1}");
    if (least >= 0) return index;
  }
  return select(less(index, 0), index + extent, index);
}

// Reshapes x so that its axes start at `first` among `rank` axes.
Value placed(Value x, int first, int rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), static_cast<size_t>(first), 1);
  shape.resize(static_cast<size_t>(rank), 1);
  return reshape(x, shape);
}

// The slice that evenly spaced indices amount to, if they are.
Value gather_as_slice(Value x, int axis, Value index) {
  const Tensor* known = index.tensor();
  if (known == nullptr) {
    const auto single = element_count(index.shape()) == 1 ? x.builder().symbolic(index) : std::nullopt;
    if (!single) return {};
    x.builder().require_at_least(single->front().numerator, 0, "takes element {0}");
    x.builder().require_at_least(x.dim(axis), single->front().numerator + 1, "has {0} elements and indexes {1}");
    return slice_axis(x, axis, single->front().numerator, 1);
  }
  const Integers& at = known->ints;
  if (at.empty()) return {};
  const int64_t step = at.size() > 1 ? at[1] - at[0] : 1;
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step == 0 || std::ranges::adjacent_find(at, is_uneven) != at.end()) return {};
  return slice_axis(x, axis, at[0], std::ssize(at), step);
}

void lower_gather(Call& call) {
  const Value x = call.input();
  const int axis = call.axis(0);
  const Value index = from_front(call.input(1), x.dim(axis));
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), index.shape().begin(), index.shape().end());
  if (const Value sliced = gather_as_slice(x, axis, index)) return call.give(reshape(sliced, shape));
  const int rank = static_cast<int>(shape.size());
  std::vector<Value> indices;
  for (int i = 0; i < x.rank(); ++i) {
    const int position = i < axis ? i : i + index.rank() - 1;
    indices.push_back(i == axis ? placed(index, axis, rank) : call.builder().iota(x.dim(i), position, rank));
  }
  call.give(gather(x, indices));
}

// Indices that follow `index` along one axis, and their own position along the others.
std::vector<Value> indices_along(Value index, int axis) {
  std::vector<Value> indices;
  for (int i = 0; i < index.rank(); ++i)
    indices.push_back(i == axis ? index : index.builder().iota(index.dim(i), i, index.rank()));
  return indices;
}

void lower_gather_elements(Call& call) {
  const int axis = call.axis(0);
  call.give(gather(call.input(), indices_along(from_front(call.input(1), call.input().dim(axis)), axis)));
}

// How many of x's axes each tuple of indices addresses.
int tuple_length(Value indices, int available) {
  const int64_t length = indices.dim(-1).constant().value_or(0);
  if (length < 1 || length > available) fail(ErrorCode::InvalidInput, "its index tuples do not fit the data's axes");
  return static_cast<int>(length);
}

Value tuple_element(Value indices, int element, const Dim& extent) {
  const Shape outer(indices.shape().begin(), indices.shape().end() - 1);
  return from_front(reshape(slice_axis(indices, -1, element, 1), outer), extent);
}

void lower_gather_nd(Call& call) {
  const Value x = call.input();
  const Value tuples = call.input(1);
  const int batch = small_integer(call.integer("batch_dims", 0), 0, "batch_dims");
  const int end = batch + tuple_length(tuples, x.rank() - batch);
  const int rank = tuples.rank() - 1 + x.rank() - end;
  std::vector<Value> indices;
  for (int i = 0; i < x.rank(); ++i) {
    if (i >= batch && i < end) {
      indices.push_back(placed(tuple_element(tuples, i - batch, x.dim(i)), 0, rank));
    } else {
      indices.push_back(call.builder().iota(x.dim(i), i < batch ? i : i - x.rank(), rank));
    }
  }
  call.give(gather(x, indices));
}

// A scatter is lowered as a gather through the inverse of its indices; where that is negative, the data stays.

// For each of `extent` positions along the axis, the last element of `index` that names it.
Value invert_along(Value index, int axis, const Dim& extent) {
  Shape spread = index.shape();
  spread.insert(spread.begin() + axis, 1);
  const int rank = index.rank() + 1;
  const Value names_it = equal(reshape(index, spread), index.builder().iota(extent, axis, rank));
  const Value last =
      reduce(select(names_it, index.builder().iota(index.dim(axis), axis + 1, rank), -1), Reduction::Max, {axis + 1});
  Shape shape = index.shape();
  shape[static_cast<size_t>(axis)] = extent;
  return reshape(last, shape);
}

void lower_scatter_elements(Call& call) {
  call.choice("reduction", {"none"});
  const Value x = call.input();
  const int axis = call.axis(0);
  const Value index = from_front(call.input(1), x.dim(axis));
  if (index.rank() != x.rank()) fail(ErrorCode::InvalidInput, "its indices and its data differ in rank");
  std::vector<Dim> after;
  for (int i = 0; i < x.rank(); ++i) after.push_back(i == axis ? 0 : x.dim(i) - index.dim(i));
  const Value source = pad(invert_along(index, axis, x.dim(axis)), PadMode::Constant, Shape(after.size()), after, -1);
  call.give(select(less(source, 0), x, gather(call.input(2), indices_along(source, axis))));
}

Value scatter_by_table(Value x, Value tuples, Value updates, int length) {
  const Dim rows = element_count({x.shape().begin(), x.shape().begin() + length});
  const Dim columns = element_count({x.shape().begin() + length, x.shape().end()});
  if (tuples.tensor() == nullptr || !known_at_least(kMaxScatteredElements, rows)) return {};
  Value target = x.builder().scalar(0, Type::Int);
  for (int i = 0; i < length; ++i) target = target * x.dim(i) + tuple_element(tuples, i, x.dim(i));
  if (target.tensor() == nullptr) return {};
  const Integers& targets = target.tensor()->ints;
  Integers sources(static_cast<size_t>(rows.evaluate({})), -1);
  for (size_t i = 0; i < targets.size(); ++i) sources[static_cast<size_t>(targets[i])] = static_cast<int64_t>(i);
  const Value source = x.builder().constant({Type::Int, {std::ssize(sources), 1}, {}, sources});
  const Value moved = gather_axis(reshape(updates, {std::ssize(targets), columns}), 0, source);
  return reshape(select(less(source, 0), reshape(x, {rows, columns}), moved), x.shape());
}

// For tuples whose elements each vary along an axis of their own, as exporters write assignment to a slice.
Value scatter_by_axes(Value x, Value tuples, Value updates, int length) {
  GraphBuilder& builder = x.builder();
  std::vector<Value> sources(static_cast<size_t>(tuples.rank() - 1));
  Value written = builder.scalar(1, Type::Bool);
  for (int i = 0; i < length; ++i) {
    const Value index = with_rank(unbroadcast(tuple_element(tuples, i, x.dim(i))), tuples.rank() - 1);
    const Dim count = element_count(index.shape());
    const Value source = placed(invert_along(reshape(index, {count}), 0, x.dim(i)), i, x.rank());
    written = elementwise(ScalarOp::And, {written, less_or_equal(0, source)});
    if (count == 1) continue;
    const auto axis = static_cast<size_t>(std::ranges::find(index.shape(), count) - index.shape().begin());
    if (axis == sources.size() || sources[axis]) return {};
    sources[axis] = source;
  }
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (!sources[axis]) sources[axis] = builder.extent(tuples.shape()[axis] - 1);
  }
  for (int i = length; i < x.rank(); ++i) sources.push_back(builder.iota(x.dim(i), i, x.rank()));
  return select(written, gather(updates, sources), x);
}

void lower_scatter_nd(Call& call) {
  call.choice("reduction", {"none"});
  const Value x = call.input();
  const Value tuples = call.input(1);
  const int length = tuple_length(tuples, x.rank());
  if (element_count(tuples.shape()) == 0) return call.give(x);
  for (const auto scatter : {scatter_by_table, scatter_by_axes}) {
    if (const Value result = scatter(x, tuples, call.input(2), length)) return call.give(result);
  }
  fail(ErrorCode::Unsupported,
       "its indices are neither constant nor a slice's\n  build the tensor with Concat or Where");
}

// Column less row, over the last two axes.
Value diagonal_index(Value x) {
  return x.builder().iota(x.dim(-1), -1, x.rank()) - x.builder().iota(x.dim(-2), -2, x.rank());
}

void lower_trilu(Call& call) {
  const Value x = call.input();
  const Value k = call.has_input(1) ? reshape(call.input(1), {}) : call.builder().extent(0);
  const Value diagonal = diagonal_index(x);
  call.give(select(call.flag("upper", true) ? less_or_equal(k, diagonal) : less_or_equal(diagonal, k), x, 0));
}

void lower_one_hot(Call& call) {
  const Value given = convert(call.input(), Type::Int);
  const int axis = normalize_axis(call.integer("axis", -1), given.rank() + 1);
  call.replace_input(1, reshape(convert(call.input(1), Type::Int), {}));
  const Dim depth = call.extents(1)[0];
  Shape shape = given.shape();
  shape.insert(shape.begin() + axis, 1);
  const Value index = reshape(select(less(given, 0), given + depth, given), shape);
  const Value hot = equal(index, call.builder().iota(depth, axis, index.rank()));
  const Value values = reshape(call.input(2), {2});
  call.give(select(hot, slice_axis(values, 0, 1, 1), slice_axis(values, 0, 0, 1)), call.input_type(2));
}

constexpr auto kIndexOperators = std::to_array<Operator>({
    {"Gather", "axis", lower_gather},
    {"GatherElements", "axis", lower_gather_elements},
    {"GatherND", "batch_dims", lower_gather_nd},
    {"OneHot", "axis", lower_one_hot},
    {"ScatterElements", "axis reduction", lower_scatter_elements},
    {"ScatterND", "reduction", lower_scatter_nd},
    {"Trilu", "upper", lower_trilu},
});

}  // namespace

std::span<const Operator> index_operators() { return kIndexOperators; }

}  // namespace tensorpass::onnx
