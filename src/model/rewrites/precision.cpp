// Spreads the need for fp32 forwards from sums and counts, and backwards from rounding.
#include "model/rewrites/precision.h"

#include <algorithm>
#include <cmath>

#include "model/node_kinds.h"

namespace tensorpass {
namespace {

using enum ScalarOp;
using Flags = std::vector<bool>;

bool is_sum(const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && (reduce->reduction == Reduction::Sum || reduce->reduction == Reduction::Product);
}

bool any_flagged(const Node& node, const Flags& flags) {
  return std::ranges::any_of(node.inputs, [&](ValueId input) { return flags[static_cast<size_t>(input)]; });
}

// Sums, counts, and what is computed from them alone: they overflow fp16, or lose a small epsilon in it.
Flags find_statistics(const Graph& graph) {
  Flags found(graph.nodes.size());
  const auto is_activation = [&](ValueId input) {
    return !found[static_cast<size_t>(input)] && graph[input].type == Type::Float &&
           !is_any<op::Constant>(graph[input]);
  };
  for (size_t i = 0; i < found.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool is_count = is_elementwise(node, ToFloat) && graph[node.inputs[0]].type == Type::Int;
    const bool follows = any_flagged(node, found) && std::ranges::none_of(node.inputs, is_activation);
    found[i] = is_sum(node) || is_count || (follows && !is_convolution(node));
  }
  return found;
}

// What reaches a rounding with no convolution between, and the convolutions where that search ends.
Flags find_rounded(const Graph& graph) {
  Flags found(graph.nodes.size());
  for (size_t i = found.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const bool rounds = is_elementwise(node, Round) || is_elementwise(node, Floor) || is_elementwise(node, ToInt);
    found[i] = found[i] || rounds;
    if (!found[i] || is_convolution(node)) continue;
    for (const ValueId input : node.inputs) found[static_cast<size_t>(input)] = true;
  }
  return found;
}

// What follows from a quantiser with no convolution between. Indices do not count.
Flags find_quantized(const Graph& graph) {
  Flags found(graph.nodes.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool follows =
        is_any<op::Gather>(node) ? found[static_cast<size_t>(node.inputs[0])] : any_flagged(node, found);
    found[i] = is_elementwise(node, Round) || (follows && !is_convolution(node));
  }
  return found;
}

// Squares and exponentials leave fp16's range long before their operands do.
bool has_wide_range(const Node& node) {
  return is_elementwise(node, Power) || is_elementwise(node, Exp) ||
         (is_elementwise(node, Multiply) && node.inputs[0] == node.inputs[1]);
}

bool scales_far_up(const Graph& graph, const Node& node) {
  constexpr float kLargeFactor = 4096;
  const bool divides = is_elementwise(node, Divide);
  if (!divides && !is_elementwise(node, Multiply)) return false;
  return std::ranges::any_of(std::span(node.inputs).subspan(divides ? 1 : 0), [&](ValueId input) {
    const auto* constant = graph[input].as<op::Constant>();
    return constant != nullptr && std::ranges::any_of(constant->tensor->floats, [&](float factor) {
             return std::abs(divides ? 1 / factor : factor) >= kLargeFactor;
           });
  });
}

// A root is nearer to 1 than its operand is.
bool raises_far_up(const Graph& graph, const Node& node) {
  const auto* exponent = is_elementwise(node, Power) ? graph[node.inputs[1]].as<op::Constant>() : nullptr;
  const auto is_root = [](float value) { return value >= 0 && value <= 1; };
  return has_wide_range(node) && !(exponent != nullptr && std::ranges::all_of(exponent->tensor->floats, is_root));
}

// Results that may pass fp16's range after the last convolution, such as 16-bit samples or radiance.
Flags find_wide_results(const Graph& graph) {
  Flags convolved(graph.nodes.size());
  for (size_t i = convolved.size(); i-- > 0;) {
    if (!convolved[i] && !is_convolution(graph.nodes[i])) continue;
    convolved[i] = true;
    for (const ValueId input : graph.nodes[i].inputs) convolved[static_cast<size_t>(input)] = true;
  }
  Flags found(graph.nodes.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const Node& node = graph.nodes[i];
    found[i] = !convolved[i] && (raises_far_up(graph, node) || scales_far_up(graph, node) || any_flagged(node, found));
  }
  return found;
}

// Rounding a colour matrix tints every pixel alike, which no later layer averages out; and it is cheap in fp32.
bool is_colour_matrix(const Graph& graph, const Node& node) {
  if (!is_any<op::Conv>(node)) return false;
  const Shape& filter = graph[node.inputs[1]].shape;
  return filter[2] * filter[3] == 1 && known_at_least(4, max(filter[0], filter[1]));
}

}  // namespace

void mark_fp32(Graph& graph) {
  const Flags statistics = find_statistics(graph);
  const Flags rounded = find_rounded(graph);
  const Flags quantized = find_quantized(graph);
  const Flags wide = find_wide_results(graph);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    if (node.type != Type::Float || is_any<op::Constant>(node)) continue;
    // Only between two quantisers is a convolution worth its cost in fp32: there, each moved step moves others.
    const bool needs =
        is_convolution(node) ? rounded[i] && any_flagged(node, quantized) : statistics[i] || rounded[i] || quantized[i];
    node.fp32 = node.fp32 || needs || wide[i] || is_colour_matrix(graph, node);
    // A softmax over many elements gives weights below fp16's normal range.
    if (is_elementwise(node, Divide) && is_sum(graph[node.inputs[1]])) {
      node.fp32 = node.fp32 || is_elementwise(graph[node.inputs[0]], Exp);
    }
    if (!is_sum(node)) continue;
    Node& summed = graph.nodes[static_cast<size_t>(node.inputs[0])];
    summed.fp32 = summed.fp32 || has_wide_range(summed);
  }
}

}  // namespace tensorpass
