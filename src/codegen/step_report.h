// What `inspect` and `bench` say about a step.
#pragma once

#include <set>

#include "codegen/program.h"
#include "plan/plan.h"

namespace tensorpass::compiler {

std::set<StorageId> storages_read(const Step& step);

// Of a convolution or a matrix product; 0 for other nodes.
Dim flops(const Graph& graph, const Node& node);

// A launch with its stage, label, summary, FLOPs, bytes and tuning key.
Launch describe_call(const Graph& graph, const Plan& plan, const Step& step);
Launch describe_step(const Graph& graph, const Plan& plan, const Step& step);

}  // namespace tensorpass::compiler
