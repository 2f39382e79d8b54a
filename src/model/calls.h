// Adds routines to a graph.
#pragma once

#include "model/builder.h"
#include "model/routine.h"

namespace tensorpass {

// Gives a value for each of the routine's outputs. Each parameter is a Parameter port or a constant.
std::vector<Value> call_routine(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                std::span<const Value> inputs, std::span<const Value> parameters);

// The same for a routine whose outputs' shapes only the caller knows.
std::vector<Value> call_with_shapes(GraphBuilder& builder, const std::shared_ptr<const Routine>& routine,
                                    std::span<const Value> inputs, std::span<const Shape> output_shapes);

}  // namespace tensorpass
