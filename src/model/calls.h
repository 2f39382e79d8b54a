// Adds routines to a graph.
#pragma once

#include "model/builder.h"
#include "model/routine.h"

namespace tensorpass {

// The IR has only 32-bit elements, so halves travel as Ints that hold two each. This is how many a tensor takes.
inline Dim pair_count(const Shape& shape) { return ceil_div(element_count(shape), 2); }

// Gives a value for each of the routine's outputs. Each parameter is a Parameter port or a constant.
std::vector<Value> call_routine(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                std::span<const Value> inputs, std::span<const Value> parameters);

// The same for a routine whose outputs' shapes only the caller knows.
std::vector<Value> call_with_shapes(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                    std::span<const Value> inputs, std::span<const Shape> output_shapes);

}  // namespace tensorpass
