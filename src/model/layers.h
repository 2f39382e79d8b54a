// A graph as its user knows it: by the names of the model's nodes, each of which may have become many.
#pragma once

#include <vector>

#include "model/graph.h"

namespace tensorpass {

// For each name, the last value of floats that bears it and depends on an input. In the graph's order, without ports.
std::vector<ValueId> list_layers(const Graph& graph);

}  // namespace tensorpass
