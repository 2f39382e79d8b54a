// What the planner needs to know about each value, apart from its own decisions.
#pragma once

#include <vector>

#include "model/graph.h"

namespace tensorpass::compiler {

inline constexpr ValueId kNoValue = -1;
// From this many steps on, the threads of a workgroup may share the loop of an element.
inline constexpr int64_t kLongLoop = 512;

struct ValueFacts {
  bool live = false;    // an output depends on it
  bool output = false;  // it is a port's value
  std::vector<ValueId> consumers;
  ValueId last_anchor = kNoValue;  // the latest among itself and its ancestors
  bool in_network = false;         // it depends on a convolution or a call, and so cannot be made in the Read stage
  bool feeds_convolution = false;  // directly or through views
  int64_t typical_elements = 0;
};

struct GraphFacts {
  std::vector<ValueFacts> values;
  std::vector<int64_t> typical_symbols;

  const ValueFacts& operator[](ValueId value) const { return values[static_cast<size_t>(value)]; }
};

GraphFacts gather_facts(const Graph& graph);

// Needs a loop, and so a kernel, of its own. Small pools are unrolled where they are used.
bool is_anchor(const Node& node);
// Only moves its inputs' elements.
bool is_index_map(const Node& node);
// An index map that moves whole cells of planes, so that a convolution's loader can apply it.
bool is_cell_view(const Graph& graph, const Node& node);

}  // namespace tensorpass::compiler
