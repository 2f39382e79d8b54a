// Broadcasts shapes, and turns extents that must agree into requirements.
#include "model/shape_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/operations.h"

namespace tensorpass::shape_rules {

std::string shape_text(Value x) { return to_string(x.shape(), x.builder().symbols()); }

std::string unit_of(size_t axis, size_t rank) {
  static constexpr std::array kImageUnits{"images", "channels", "rows", "columns"};
  return rank == 4 ? kImageUnits[axis] : fmt::format("elements on axis {}", axis);
}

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

std::vector<Value> aligned(std::vector<Value> values, const Shape& shape) {
  for (Value& value : values) {
    if (value.rank() != 0) value = with_rank(value, static_cast<int>(shape.size()));
  }
  return values;
}

}  // namespace tensorpass::shape_rules
