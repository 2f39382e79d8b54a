// What the operations share in inferring shapes and in wording their errors.
#pragma once

#include <string>
#include <vector>

#include "model/builder.h"

namespace tensorpass::shape_rules {

std::string shape_text(Value x);
// What an axis counts, such as "rows".
std::string unit_of(size_t axis, size_t rank);
// The extent of two that must be equal.
Dim unify(GraphBuilder& builder, const Dim& a, const Dim& b, const char* verb, size_t axis, size_t rank);
Shape broadcast_shapes(GraphBuilder& builder, Shape a, Shape b);
Shape common_shape(const std::vector<Value>& values);
// Gives each value the rank of `shape`, unless it has rank 0.
std::vector<Value> aligned(std::vector<Value> values, const Shape& shape);

}  // namespace tensorpass::shape_rules
