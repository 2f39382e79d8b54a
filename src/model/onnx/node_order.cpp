// Sorts nodes depth first, without recursion, as a chain may be very long.
#include "model/onnx/node_order.h"

#include <unordered_map>

#include "base/error.h"

namespace tensorpass::onnx {
namespace {

// A subgraph may read any name of the graph round it.
void append_names_read(const NodeProto& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const NodeProto& inner : attribute.graph->nodes) append_names_read(inner, names);
    for (const TensorSignature& output : attribute.graph->outputs) names.emplace_back(output.name);
  }
}

class Sorter {
 public:
  explicit Sorter(const std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) {
      for (const std::string& output : node.outputs) {
        if (!output.empty()) producers_.emplace(output, &node);
      }
    }
  }

  void visit_producer_of(std::string_view name) {
    std::vector<Visit> stack{{nullptr, {name}}};
    while (!stack.empty()) {
      Visit& top = stack.back();
      if (top.next < top.names.size()) {
        enter(top.names[top.next++], stack);
        continue;
      }
      if (top.node != nullptr) {
        finished_[top.node] = true;
        order_.push_back(top.node);
      }
      stack.pop_back();
    }
  }

  bool has_visited(const NodeProto& node) const { return finished_.contains(&node); }
  std::vector<const NodeProto*> take() { return std::move(order_); }

 private:
  struct Visit {
    const NodeProto* node = nullptr;
    std::vector<std::string_view> names;
    size_t next = 0;
  };

  void enter(std::string_view name, std::vector<Visit>& stack) {
    const auto producer = producers_.find(name);
    if (producer == producers_.end()) return;
    const NodeProto* node = producer->second;
    const auto [state, is_new] = finished_.emplace(node, false);
    if (!is_new && !state->second) fail(ErrorCode::InvalidInput, "node '{}' depends on its own output", node->name);
    if (!is_new) return;
    stack.push_back({node, {}});
    append_names_read(*node, stack.back().names);
  }

  std::unordered_map<std::string_view, const NodeProto*> producers_;
  std::unordered_map<const NodeProto*, bool> finished_;
  std::vector<const NodeProto*> order_;
};

}  // namespace

std::vector<const NodeProto*> lowering_order(const std::vector<NodeProto>& nodes,
                                             std::span<const std::string> outputs) {
  Sorter needed(nodes);
  for (const std::string& output : outputs) needed.visit_producer_of(output);
  Sorter sorted(nodes);
  for (const NodeProto& node : nodes) {
    if (!needed.has_visited(node)) continue;
    for (const std::string& output : node.outputs) sorted.visit_producer_of(output);
  }
  return sorted.take();
}

}  // namespace tensorpass::onnx
