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

void lower_gather_elements(Call& call) {
  const Value x = call.input();
  const int axis = call.axis(0);
  const Value index = from_front(call.input(1), x.dim(axis));
  std::vector<Value> indices;
  for (int i = 0; i < x.rank(); ++i) {
    indices.push_back(i == axis ? index : call.builder().iota(index.dim(i), i, index.rank()));
  }
  call.give(gather(x, indices));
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

// With constant indices a scatter is a gather through their inverse. Exporters write assignment to a slice this way.
void lower_scatter_nd(Call& call) {
  call.choice("reduction", {"none"});
  const Value x = call.input();
  const Value tuples = call.input(1);
  const int length = tuple_length(tuples, x.rank());
  const Dim rows = element_count({x.shape().begin(), x.shape().begin() + length});
  const Dim columns = element_count({x.shape().begin() + length, x.shape().end()});
  Value target = call.builder().scalar(0, Type::Int);
  for (int i = 0; i < length; ++i) target = target * x.dim(i) + tuple_element(tuples, i, x.dim(i));
  if (target.tensor() == nullptr || !known_at_least(kMaxScatteredElements, rows)) {
    fail(ErrorCode::Unsupported,
         "its indices are not a small constant\n  export the network at a fixed size, or build the tensor with Concat");
  }
  const Integers& targets = target.tensor()->ints;
  if (targets.empty()) return call.give(x);
  Integers sources(static_cast<size_t>(rows.evaluate({})), -1);
  for (size_t i = 0; i < targets.size(); ++i) sources[static_cast<size_t>(targets[i])] = static_cast<int64_t>(i);
  const Value source = call.builder().constant({Type::Int, {std::ssize(sources), 1}, {}, sources});
  const Value updates = gather_axis(reshape(call.input(2), {std::ssize(targets), columns}), 0, source);
  call.give(reshape(select(less(source, 0), reshape(x, {rows, columns}), updates), x.shape()));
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

constexpr auto kOperators = std::to_array<Operator>({
    {"Gather", "axis", lower_gather},
    {"GatherElements", "axis", lower_gather_elements},
    {"GatherND", "batch_dims", lower_gather_nd},
    {"OneHot", "axis", lower_one_hot},
    {"ScatterND", "reduction", lower_scatter_nd},
    {"Trilu", "upper", lower_trilu},
});

}  // namespace

std::span<const Operator> index_operators() { return kOperators; }

}  // namespace tensorpass::onnx
