// Small questions about nodes and their operations.
#pragma once

#include "model/graph.h"

namespace tensorpass {

template <typename... Ops>
bool is_any(const Node& node) {
  return (std::holds_alternative<Ops>(node.op) || ...);
}

inline bool is_convolution(const Node& node) { return is_any<op::Conv, op::ConvTranspose>(node); }

inline bool is_elementwise(const Node& node, ScalarOp op) {
  const auto* elementwise = node.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->op == op;
}

// Whether the node runs, or comes from, code that the compiler cannot see.
inline bool is_opaque(const Node& node) {
  return is_any<op::Call, op::Result>(node) || is_elementwise(node, ScalarOp::Function);
}

// What a reduction combines two elements with.
inline ScalarOp scalar_op(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum: return ScalarOp::Add;
    case Reduction::Product: return ScalarOp::Multiply;
    case Reduction::Max: return ScalarOp::Max;
    default: return ScalarOp::Min;
  }
}

}  // namespace tensorpass
