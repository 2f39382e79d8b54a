// ONNX nodes that a pass file maps to a user's code.
#pragma once

#include "model/onnx/call.h"
#include "model/routine.h"

namespace tensorpass::onnx {

// Null if the model maps nothing to the node, by "domain.Type" or by "Type".
std::shared_ptr<const Routine> find_custom_operator(const Model& model, const NodeProto& node);

// Whether a node of the model, or of one of its functions or subgraphs, would be found under this name.
bool uses_operator(const Model& model, const std::string& name);

// The node's inputs are the routine's. A parameter is a further input, or the attribute of its name, or its default.
void lower_custom_operator(Call& call, const std::shared_ptr<const Routine>& routine);

// A model of one node that calls the routine, so that a user's code takes bindings as a network does. `inputs` are the
// routine's and then its parameters.
std::shared_ptr<const Model> wrap_routine(const std::shared_ptr<const Routine>& routine,
                                          std::vector<TensorSignature> inputs, std::vector<TensorSignature> outputs);

}  // namespace tensorpass::onnx
