// Rewrites a model's bytes: to hold its own weights, to have the library's ports, or to compute in half precision.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/onnx/model.h"

namespace tensorpass::onnx {

// The model as one file, with the weights that lie beside it read again. Fails with InvalidInput.
std::string with_weights_inside(const Model& model);

// The next two take the model's bytes as they are, or as bytes_for_shapes gives them.

// Convolutions, products with constant weights, and the activations and moves between them work on halves. All else
// stays as it is, such as norms and coordinates, and so do the nodes that are named and those whose weights halves
// cannot hold.
std::string in_half_precision(const Model& model, std::string_view bytes, std::span<const std::string> fp32_nodes);

// Each of Model::inputs and Model::outputs becomes a port of float or int32 elements, under the name below. An output
// whose elements the IR cannot hold is dropped. It adds nodes, so it comes last.
std::string with_dense_ports(const Model& model, std::string_view bytes);
std::string dense_input_name(size_t index);
std::string dense_output_name(size_t index);
// Undefined if there is none.
ElementType dense_type(ElementType type);

}  // namespace tensorpass::onnx
