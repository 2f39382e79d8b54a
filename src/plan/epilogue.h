// Chooses the nodes that follow an anchor into its kernel.
#pragma once

#include <functional>
#include <set>

#include "plan/conv_form.h"
#include "plan/graph_facts.h"

namespace tensorpass::compiler {

struct Epilogue {
  std::set<ValueId> nodes;        // the anchor too
  std::set<ValueId> resampled;    // those at or after the sink's pool or shuffle
  std::vector<ValueId> results;   // those that other kernels need
  std::vector<ValueId> operands;  // values from outside that the nodes use
  ConvSink sink;
};

struct EpilogueRules {
  bool fp16 = false;       // results are stored as planes
  bool resamples = false;  // a pool or a pixel shuffle may join
  // Whether one kernel can afford to read or compute these operands.
  std::function<bool(const std::vector<ValueId>&)> affordable;
};

Epilogue choose_epilogue(const Graph& graph, const GraphFacts& facts, ValueId anchor, const EpilogueRules& rules);

}  // namespace tensorpass::compiler
