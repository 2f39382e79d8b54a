// Rebuilds a graph node by node, which is how every rewrite works.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/operations.h"

namespace tensorpass {

// Gives the new value for a node, from the new values of its inputs.
using NodeRewrite = std::function<Value(GraphBuilder&, const Node&, const std::vector<Value>&)>;

// The same node on new inputs.
Value replay_node(GraphBuilder& builder, const Node& node, const std::vector<Value>& inputs);

// Keeps the ports, the symbols and the requirements.
Graph rebuild(const Graph& graph, const NodeRewrite& rewrite);

}  // namespace tensorpass
