// Evaluates exporters' shape arithmetic on symbolic extents.
#pragma once

#include <optional>
#include <vector>

#include "model/graph.h"

namespace tensorpass {

class GraphBuilder;

// Tensors with more elements are not followed.
constexpr int64_t kMaxSymbolicElements = 64;

// An exact number. The denominator is positive, and 1 for an Int or a Bool.
struct Ratio {
  Dim numerator, denominator = 1;
};

// The simplest fraction that rounds to `value`, as 1/3 for 0.33333334; nothing if there is no small one.
std::optional<Ratio> to_ratio(float value);

// The node's elements, if they follow from its inputs' elements. All shapes must be constant.
std::optional<std::vector<Ratio>> evaluate_symbolic(const GraphBuilder& builder, const Node& node,
                                                    const std::vector<const Node*>& inputs,
                                                    const std::vector<std::vector<Ratio>>& elements);

}  // namespace tensorpass
