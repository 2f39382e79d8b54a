// Finds each name's result.
#include "model/layers.h"

#include <algorithm>
#include <map>

#include "model/node_kinds.h"

namespace tensorpass {

std::vector<ValueId> list_layers(const Graph& graph) {
  constexpr size_t kMostAxes = 8;  // that a port may have
  std::vector<bool> varies(graph.nodes.size());
  std::map<std::string_view, ValueId> last;
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    const Node& node = graph[value];
    const bool is_computed =
        is_any<op::Call>(node) || std::ranges::any_of(node.inputs, [&](ValueId input) { return varies[input]; });
    varies[value] = is_computed || is_any<op::Input>(node);
    if (is_computed && node.type == Type::Float && !node.name.empty() && node.shape.size() <= kMostAxes)
      last[node.name] = value;
  }
  std::vector<ValueId> layers;
  for (const auto& entry : last) layers.push_back(entry.second);
  std::ranges::sort(layers);
  return layers;
}

}  // namespace tensorpass
