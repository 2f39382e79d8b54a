// Classifies nodes, and finds uses and ancestry in two sweeps.
#include "plan/graph_facts.h"

#include <algorithm>

#include "model/node_kinds.h"
#include "plan/storage.h"

namespace tensorpass::compiler {
namespace {

constexpr int kLargestUnrolledPool = 9;

// A 1080p frame, in a batch of one. Other extents get about the same area.
std::vector<int64_t> typical_symbols(const Graph& graph) {
  std::vector<int64_t> symbols(graph.symbols.size(), 1440);
  for (const Port& port : graph.inputs) {
    const Shape& shape = graph[port.value].shape;
    if (shape.size() < 3) continue;
    const auto assume = [&](size_t axis, int64_t extent) {
      if (const Dim::Form form = shape[axis].form(); form.kind == Dim::Kind::Symbol) symbols[form.value] = extent;
    };
    assume(0, 1);
    if (shape.size() != 4 || !shape[1].constant()) continue;
    assume(2, 1080);
    assume(3, 1920);
  }
  return symbols;
}

}  // namespace

bool is_anchor(const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return int64_t{pool->window[0]} * pool->window[1] > kLargestUnrolledPool;
  return is_convolution(node) || is_any<op::Reduce, op::MatMul, op::Call>(node);
}

bool is_index_map(const Node& node) {
  return is_any<op::Upsample, op::DepthToSpace, op::Pad, op::Slice, op::Concat, op::Transpose, op::Reshape,
                op::Broadcast>(node);
}

bool is_cell_view(const Graph& graph, const Node& node) {
  if (node.shape.size() != 4 || node.inputs.empty()) return false;
  const Shape& input = graph[node.inputs[0]].shape;
  if (input.size() != 4 || !input[1].constant()) return false;
  if (const auto* concat = node.as<op::Concat>()) {
    return concat->axis == 1 &&
           std::ranges::all_of(node.inputs, [&](ValueId piece) { return channel_count(graph[piece].shape) > 0; });
  }
  if (const auto* pad = node.as<op::Pad>()) {
    return input[1] == node.shape[1] && (pad->mode != PadMode::Constant || pad->value == 0);
  }
  if (const auto* slice = node.as<op::Slice>()) {
    // The cut must not fall inside a cell: the rest of the cell could hold infinities, which no zero weight removes.
    const int64_t first = slice->starts[1].constant().value_or(1);
    const int64_t end = first + channel_count(node.shape);
    return slice->steps[1] == 1 && first % kCellChannels == 0 && (end % kCellChannels == 0 || input[1] == end);
  }
  return node.as<op::Upsample>() != nullptr;
}

GraphFacts gather_facts(const Graph& graph) {
  GraphFacts facts{std::vector<ValueFacts>(graph.nodes.size()), typical_symbols(graph)};
  std::vector<ValueFacts>& values = facts.values;
  for (const Port& port : graph.outputs) values[port.value].live = values[port.value].output = true;

  for (auto value = static_cast<ValueId>(graph.nodes.size()); value-- > 0;) {
    if (!values[value].live) continue;
    const Node& node = graph[value];
    const bool feeds = is_convolution(node) || (values[value].feeds_convolution && is_cell_view(graph, node));
    for (const ValueId input : node.inputs) {
      ValueFacts& operand = values[input];
      operand.live = true;
      operand.feeds_convolution = operand.feeds_convolution || feeds;
      if (operand.consumers.empty() || operand.consumers.back() != value) operand.consumers.push_back(value);
    }
  }

  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    const Node& node = graph[value];
    ValueFacts& own = values[value];
    own.typical_elements = element_count(node.shape).evaluate(facts.typical_symbols);
    own.in_network = is_convolution(node) || is_any<op::Call>(node);
    for (const ValueId input : node.inputs) {
      own.last_anchor = std::max(own.last_anchor, values[input].last_anchor);
      own.in_network = own.in_network || values[input].in_network;
    }
    if (is_anchor(node)) own.last_anchor = value;
  }
  return facts;
}

}  // namespace tensorpass::compiler
