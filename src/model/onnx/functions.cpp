// Looks functions up, and measures each one once.
#include "model/onnx/functions.h"

#include <algorithm>

#include "base/limits.h"

namespace tensorpass::onnx {
namespace {

class ExpansionMeter {
 public:
  explicit ExpansionMeter(const ModelProto& model) : functions_(model) {}

  // `outer` is the depth at which the nodes stand.
  Expansion measure(const std::vector<NodeProto>& nodes, int outer) {
    if (const auto known = measured_.find(&nodes); known != measured_.end()) return known->second;
    if (outer > limits::kCallDepth) return {};
    Expansion whole{std::ssize(nodes), 0};
    const auto add = [&](const std::vector<NodeProto>& body) {
      if (whole.depth + outer > limits::kCallDepth) return;
      const Expansion inner = measure(body, outer + 1);
      whole = {std::min(whole.nodes + inner.nodes, limits::kModelNodes + 1), std::max(whole.depth, inner.depth + 1)};
    };
    for (const NodeProto& node : nodes) {
      if (const FunctionProto* function = functions_.find(node)) add(function->nodes);
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph) add(attribute.graph->nodes);
      }
    }
    return measured_[&nodes] = whole;
  }

 private:
  FunctionTable functions_;
  std::map<const std::vector<NodeProto>*, Expansion> measured_;
};

}  // namespace

FunctionTable::FunctionTable(const ModelProto& model) {
  for (const FunctionProto& function : model.functions) {
    by_name_.try_emplace({function.name, function.domain, function.overload}, &function);
  }
}

const FunctionProto* FunctionTable::find(const NodeProto& node) const {
  const auto found = by_name_.find({node.op_type, node.domain, node.overload});
  return found == by_name_.end() ? nullptr : found->second;
}

Expansion measure_expansion(const ModelProto& model) { return ExpansionMeter(model).measure(model.graph.nodes, 0); }

}  // namespace tensorpass::onnx
