// Rebuilds graphs, and substitutes constants for symbols.
#include "model/rewrites/replay.h"

#include "model/node_kinds.h"
#include "model/rewrites/rewrites.h"

namespace tensorpass {

Value replay_node(GraphBuilder& builder, const Node& node, const std::vector<Value>& inputs) {
  if (is_opaque(node)) return builder.add(node.op, inputs, node.type, node.shape);
  if (const auto* op = node.as<op::Extent>()) return builder.extent(op->value);
  if (const auto* op = node.as<op::Elementwise>()) return elementwise(op->op, {inputs.begin(), inputs.end()});
  if (const auto* op = node.as<op::Transpose>()) return transpose(inputs[0], op->order);
  if (const auto* op = node.as<op::Slice>()) return slice(inputs[0], op->starts, op->steps, node.shape);
  if (const auto* op = node.as<op::Reduce>()) return reduce(inputs[0], op->reduction, op->axes);
  if (is_any<op::Reshape>(node)) return reshape(inputs[0], node.shape);
  if (is_any<op::Broadcast>(node)) return broadcast(inputs[0], node.shape);
  if (is_any<op::Pad>(node) && node.shape == inputs[0].shape()) return inputs[0];
  return builder.add(node.op, inputs, node.type, node.shape);
}

Graph rebuild(const Graph& graph, const NodeRewrite& rewrite) {
  GraphBuilder builder;
  for (const std::string& name : graph.symbols) builder.symbol(name);
  for (const Requirement& requirement : graph.requirements) builder.require(requirement);
  std::vector<Requirement> requirements = builder.requirements();
  std::vector<Value> values(graph.nodes.size());
  for (const Port& port : graph.inputs) {
    const Node& node = graph[port.value];
    values[static_cast<size_t>(port.value)] = builder.input(port.name, port.kind, node.shape, node.type);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]) continue;
    const Node& node = graph.nodes[i];
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(values[static_cast<size_t>(input)]);
    builder.set_name(node.name);
    builder.set_fp32(node.fp32);
    values[i] = rewrite(builder, node, inputs);
  }
  for (const Port& port : graph.outputs) builder.output(port.name, port.kind, values[static_cast<size_t>(port.value)]);
  Graph result = builder.finish();
  result.requirements = std::move(requirements);
  for (const auto side : {&Graph::inputs, &Graph::outputs}) {
    for (size_t i = 0; i < (graph.*side).size(); ++i) (result.*side)[i].is_history = (graph.*side)[i].is_history;
  }
  return result;
}

Graph specialize(const Graph& graph, std::span<const std::optional<int64_t>> symbols) {
  std::vector<Dim> values;
  for (size_t i = 0; i < graph.symbols.size(); ++i) {
    const std::optional<int64_t> given = i < symbols.size() ? symbols[i] : std::nullopt;
    values.push_back(given ? Dim(*given) : Dim::symbol(static_cast<int>(i)));
  }
  const auto replace = [&](std::span<Dim> dims) {
    for (Dim& dim : dims) dim = substitute(dim, values);
  };
  Graph changed = graph;
  for (Requirement& requirement : changed.requirements) {
    replace({&requirement.left, 1});
    replace({&requirement.right, 1});
  }
  for (Node& node : changed.nodes) {
    replace(node.shape);
    if (auto* op = std::get_if<op::Extent>(&node.op)) replace({&op->value, 1});
    if (auto* op = std::get_if<op::Pad>(&node.op)) replace(op->before);
    if (auto* op = std::get_if<op::Slice>(&node.op)) replace(op->starts);
    if (auto* op = std::get_if<op::Call>(&node.op)) {
      for (Shape& shape : op->shapes) replace(shape);
      replace(op->grid);
      replace({&op->scratch_bytes, 1});
    }
  }
  return rebuild(changed, replay_node);
}

}  // namespace tensorpass
