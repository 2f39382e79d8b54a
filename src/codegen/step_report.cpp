// Names a step's work and counts it.
#include "codegen/step_report.h"

#include <fmt/format.h>

#include "model/node_kinds.h"
#include "model/routine.h"

namespace tensorpass::compiler {
namespace {

// The nodes that a step computes on the way to its stores.
std::set<ValueId> computed_nodes(const Graph& graph, const Step& step) {
  std::set<ValueId> nodes;
  std::vector<ValueId> waiting;
  waiting.reserve(step.stores.size());
  for (const Store& store : step.stores) waiting.push_back(store.value);
  while (!waiting.empty()) {
    const ValueId value = waiting.back();
    waiting.pop_back();
    if (step.loads.contains(value) || !nodes.insert(value).second || (step.conv && value == step.anchor)) continue;
    waiting.insert(waiting.end(), graph[value].inputs.begin(), graph[value].inputs.end());
  }
  if (step.conv) {
    for (const ConvSource& source : step.conv->sources) nodes.insert(source.views.begin(), source.views.end());
  }
  return nodes;
}

std::string core_summary(const Graph& graph, const Step& step) {
  if (!step.anchor) return step.stage == Stage::Write ? "write" : step.stage == Stage::Read ? "read" : "map";
  const Node& node = graph[*step.anchor];
  if (!is_convolution(node)) return node.as<op::MatMul>() ? "matmul" : node.as<op::Pool>() ? "pool" : "reduce";
  const Shape& weights = graph[node.inputs[1]].shape;
  return fmt::format("{}{} {}x{} {}>{}", step.conv ? "" : "direct ", node.as<op::Conv>() ? "conv" : "transposed conv",
                     weights[2].to_string(), weights[3].to_string(), channel_count(graph[node.inputs[0]].shape),
                     channel_count(node.shape));
}

std::string summary(const Graph& graph, const Step& step, const std::set<ValueId>& nodes) {
  std::set<std::string> fused;
  if (step.conv && step.conv->sources.size() > 1) fused.insert("concat");
  for (const ValueId value : nodes) {
    const Node& node = graph[value];
    if (value == step.anchor) continue;
    if (node.as<op::Elementwise>()) fused.insert(is_opaque(node) ? "function" : "elementwise");
    if (node.as<op::Pool>()) fused.insert("pool");
    if (node.as<op::Upsample>()) fused.insert("upsample");
    if (node.as<op::DepthToSpace>()) fused.insert("shuffle");
    if (node.as<op::Concat>()) fused.insert("concat");
    if (node.as<op::Pad>()) fused.insert("pad");
    if (node.as<op::Gather>()) fused.insert("gather");
  }
  std::string text = core_summary(graph, step);
  for (const std::string& name : fused) text += " +" + name;
  return text;
}

// An image counts as RGBA16F.
Dim port_bytes(const Graph& graph, const Port& port) {
  return element_count(graph[port.value].shape) * (port.kind == PortKind::Image ? 2 : 4);
}

Dim bytes(const Graph& graph, const Plan& plan, const Step& step, const std::set<ValueId>& nodes) {
  Dim total = 0;
  for (const StorageId storage : storages_read(step)) total = total + plan.storages[storage].bytes();
  for (const ValueId value : nodes) {
    if (const auto* input = graph[value].as<op::Input>()) total = total + port_bytes(graph, graph.inputs[input->port]);
  }
  for (const Store& store : step.stores) {
    total = total + (step.stage == Stage::Write ? port_bytes(graph, graph.outputs[store.destination])
                                                : plan.storages[store.destination].bytes());
  }
  return total;
}

}  // namespace

std::set<StorageId> storages_read(const Step& step) {
  std::set<StorageId> storages;
  for (const auto& load : step.loads) storages.insert(load.second);
  if (step.conv) {
    for (const ConvSource& source : step.conv->sources) storages.insert(source.storage);
  }
  return storages;
}

Dim flops(const Graph& graph, const Node& node) {
  if (node.as<op::MatMul>()) return element_count(node.shape) * graph[node.inputs[0]].shape.back() * 2;
  if (!is_convolution(node)) return 0;
  const Shape& weights = graph[node.inputs[1]].shape;
  const Shape& pixels = node.as<op::Conv>() ? node.shape : graph[node.inputs[0]].shape;
  return pixels[0] * pixels[2] * pixels[3] * element_count(weights) * 2;
}

Launch describe_call(const Graph& graph, const Plan& plan, const Step& step) {
  const Node& node = graph[*step.anchor];
  Launch launch{.call = *node.as<op::Call>(), .label = node.name};
  launch.summary = kRoutineKindNames[static_cast<size_t>(launch.call->routine->kind)];
  for (const StorageId tensor : step.tensors) launch.bytes = launch.bytes + plan.storages[tensor].bytes();
  return launch;
}

Launch describe_step(const Graph& graph, const Plan& plan, const Step& step) {
  const std::set<ValueId> nodes = computed_nodes(graph, step);
  const Store& first = step.stores[0];
  const Node& main = graph[step.anchor.value_or(first.value)];
  Launch launch{.stage = step.stage,
                .label = step.stage == Stage::Write ? graph.outputs[first.destination].name : main.name,
                .summary = summary(graph, step, nodes),
                .flops = step.anchor ? flops(graph, main) : 0,
                .bytes = bytes(graph, plan, step, nodes)};
  if (step.conv) {
    launch.tiling_count = static_cast<int>(step.tilings.size());
    launch.tuning_key = fmt::format("{}; {} bytes; {}", launch.summary, launch.bytes.evaluate(plan.typical_symbols),
                                    step.tilings[0].describe());
  }
  return launch;
}

}  // namespace tensorpass::compiler
