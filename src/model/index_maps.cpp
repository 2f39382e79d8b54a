// The operations that only move elements: infers their shapes, and merges those that follow one another.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "model/node_kinds.h"
#include "model/operations.h"
#include "model/shape_rules.h"

namespace tensorpass {
namespace {

using namespace shape_rules;

// Wider joins become trees, which keeps the planner's kernels small.
constexpr size_t kMaxConcatInputs = 6;

// Also gives the axes of one element a step of 1.
bool is_whole(Value x, op::Slice& range, const Shape& shape) {
  bool whole = shape == x.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) range.steps[i] = 1;
    whole = whole && range.starts[i] == 0 && range.steps[i] == 1;
  }
  return whole;
}

Value plain_slice(Value x, op::Slice range, const Shape& shape) {
  return is_whole(x, range, shape) ? x : x.builder().add(range, {x}, x.type(), shape);
}

// Moves `range` to the input of a Slice, or to the one part of a Concat that it lies in, and returns that value.
Value look_inside(Value x, op::Slice& range, const Shape& shape) {
  if (const auto* inner = x.node().as<op::Slice>()) {
    for (size_t i = 0; i < shape.size(); ++i) {
      range.starts[i] = inner->starts[i] + range.starts[i] * inner->steps[i];
      range.steps[i] = (Dim(range.steps[i]) * inner->steps[i]).evaluate({});
    }
    return x.input(0);
  }
  const auto* join = x.node().as<op::Concat>();
  if (join == nullptr || range.steps[static_cast<size_t>(join->axis)] != 1) return {};
  const auto axis = static_cast<size_t>(join->axis);
  Dim start = range.starts[axis];
  for (size_t i = 0; i < x.node().inputs.size() && known_at_least(start, 0); ++i) {
    const Dim& extent = x.input(i).shape()[axis];
    if (known_at_least(extent, start + shape[axis])) {
      range.starts[axis] = start;
      return x.input(i);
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
  op::Slice range{starts, steps};
  while (!is_whole(x, range, shape)) {
    const Value inner = look_inside(x, range, shape);
    if (!inner) break;
    x = inner;
  }
  if (!is_any<op::Broadcast>(x.node())) return plain_slice(x, range, shape);
  const Value source = with_rank(x.input(0), x.rank());
  Shape part = shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (source.shape()[i] != 1) continue;
    range.starts[i] = 0;
    part[i] = 1;
  }
  return broadcast(plain_slice(source, range, part), shape);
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
