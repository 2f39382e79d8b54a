// Rewrites that keep a graph's meaning, ports and symbols, and bring it into the forms that the planner looks for.
#pragma once

#include <optional>
#include <span>

#include "model/graph.h"

namespace tensorpass {

// Recognises pixel shuffles and 1x1 convolutions, moves transposes out from between convolutions, sets Node::fp32
// where fp16 would not do, and drops dead nodes.
Graph simplify(const Graph& graph);

// Replaces each symbol that has a value with that constant, and folds what follows. The other symbols keep their
// indices. Fails with InvalidInput if a requirement can no longer hold.
Graph specialize(const Graph& graph, std::span<const std::optional<int64_t>> symbols);

}  // namespace tensorpass
