// Lowers a chain stage by stage, and puts the graph's ports in order.
#include "model/bindings/wiring.h"

#include <algorithm>

#include "base/error.h"
#include "model/operations.h"

namespace tensorpass {
namespace {

// `order` has the place that each port now has.
void reorder_inputs(Graph& graph, const std::vector<int>& order) {
  const std::vector<Port> made = std::exchange(graph.inputs, {});
  for (const int index : order) {
    const Port& port = made[static_cast<size_t>(index)];
    graph.nodes[static_cast<size_t>(port.value)].op = op::Input{static_cast<int>(graph.inputs.size())};
    graph.inputs.push_back(port);
  }
}

}  // namespace

Value Wiring::find(const std::string& name) const {
  const auto found = named_.find(name);
  return found != named_.end() ? found->second : Value();
}

Value Wiring::add_port(const std::string& name, PortKind kind, Shape shape, Type type) {
  return named_[name] = ports_[name] = builder_.input(name, kind, std::move(shape), type);
}

void Wiring::give(const std::string& name, PortKind kind, Value value, bool exported) {
  named_[name] = value;
  if (exported) builder_.output(name, kind, value);
}

Wiring::Memory Wiring::add_memory(const std::string& what, Shape shape, Type type) {
  kept_.push_back({what, builder_.input("history of " + what, PortKind::Buffer, std::move(shape), type)});
  if (!moment_) moment_ = builder_.input("moment", PortKind::Parameter, {kMomentValueCount});
  return {kept_.back().last, kept_.size() - 1};
}

void Wiring::keep(const Memory& memory, Value value) {
  Kept& kept = kept_[memory.index];
  const Shape& shape = kept.last.shape();
  const std::vector<int64_t> large(builder_.symbols().size(),
                                   1 << 16);  // there a wrong zoom shows, and rounding does not
  const auto may_match = [&](const Dim& a, const Dim& b) {
    return a.constant().has_value() == b.constant().has_value() &&
           std::abs(a.evaluate(large) - b.evaluate(large)) <= (a.constant() ? 0 : 256);
  };
  if (!std::ranges::equal(value.shape(), shape, may_match)) {
    fail(ErrorCode::InvalidInput,
         "'{}' is {}, and its history is read as {}\n  give the input that reads it a 'zoom' or a 'shape' to match",
         kept.what, to_string(value.shape(), builder_.symbols()), to_string(shape, builder_.symbols()));
  }
  const std::string message =
      fmt::format("'{}' has an extent of {{0}}, and its history has {{1}}", escape_braces(kept.what));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    builder_.require({value.shape()[axis], shape[axis], false, message});
  kept.next =
      convert(slice(value, Shape(shape.size()), std::vector<int64_t>(shape.size(), 1), shape), kept.last.type());
}

void Wiring::keep_final(const Memory& memory, const std::string& name) { kept_[memory.index].final_name = name; }

Value Wiring::moment(MomentValue which) { return reshape(slice_axis(moment_, 0, which, 1), {}); }

Graph Wiring::finish(std::span<const PortInfo> host_inputs) {
  const auto place_of = [](Value port) { return port.node().as<op::Input>()->port; };
  std::vector<int> order;
  for (const PortInfo& port : host_inputs) order.push_back(place_of(ports_.at(port.name)));
  for (size_t index = 0; index < kept_.size(); ++index) {
    const Kept& kept = kept_[index];
    if (!kept.next) keep({kept.last, index}, named_.at(kept.final_name));
    builder_.output("history of " + kept.what, PortKind::Buffer, kept.next);
    order.push_back(place_of(kept.last));
  }
  if (moment_) order.push_back(place_of(moment_));
  Graph graph = builder_.finish();
  reorder_inputs(graph, order);
  for (size_t index = 0; index < kept_.size(); ++index) {
    graph.inputs[host_inputs.size() + index].is_history = true;
    graph.outputs[graph.outputs.size() - kept_.size() + index].is_history = true;
  }
  return graph;
}

Graph lower_pass(std::span<const PassStage> stages, std::span<const ExternalNetwork> externals) {
  Wiring wiring;
  for (size_t index = 0; index < stages.size(); ++index) {
    const PassStage& stage = stages[index];
    wiring.builder().set_prefix(stage.name.empty() ? "" : stage.name + "/");
    lower_stage(wiring, stage, !externals.empty() && externals[index].routine ? &externals[index] : nullptr);
  }
  return wiring.finish(input_ports(stages));
}

}  // namespace tensorpass
