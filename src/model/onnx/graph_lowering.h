// Walks an ONNX graph, its functions and its branches, and lowers each node.
#pragma once

#include <span>
#include <vector>

#include "model/onnx/baked_sizes.h"

namespace tensorpass::onnx {

// Sorted by name.
std::span<const Operator> all_operators();

// Throws UnsupportedModel with every node that cannot be lowered. `sizes` may be null.
std::vector<Value> lower_graph(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                               BakedSizes* sizes);

}  // namespace tensorpass::onnx
