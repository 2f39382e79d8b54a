// The fp32 reference for what a graph means.
#pragma once

#include <span>
#include <vector>

#include "model/graph.h"

namespace tensorpass {

// The symbols' values, from one shape for each input port. Each symbol must be the whole extent of some input's axis.
// Fails with InvalidInput, naming the input, if a shape does not fit its port.
std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const std::vector<int64_t>> input_shapes);

// The requirement's message, with its two values filled in.
std::string describe(const Requirement& requirement, const std::string& left, const std::string& right);
// Allocates nothing.
bool holds(const Requirement& requirement, std::span<const int64_t> symbols);
// Fails with InvalidInput on the first requirement that does not hold, and names sizes that would do.
// Allocates nothing otherwise.
void check_requirements(const Graph& graph, std::span<const int64_t> symbols);

// For each node, the last node that reads it; past the end for an output.
std::vector<size_t> last_uses(const Graph& graph);

// One tensor for each port, Image and Parameter ports too. Binds the symbols and checks the requirements.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs);
// For symbols that are already bound and checked.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, std::span<const int64_t> symbols);

// For a routine that has `run`. Holds it to the call's shapes.
std::vector<Tensor> run_routine(const op::Call& call, std::span<const Tensor> inputs, std::span<const int64_t> symbols);

// Any node but an Input. Fails with Unsupported on an opaque one.
Tensor evaluate_node(const Node& node, std::span<const Tensor* const> inputs, std::span<const int64_t> symbols);

}  // namespace tensorpass
