// Joins a session to its bindings, and holds it to the shapes that they expect.
#include "backends/onnxruntime/cpu_network.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "model/interpreter.h"
#include "model/rewrites/rewrites.h"

namespace tensorpass {
namespace {

Tensor zeros(const TensorSignature& signature, const Extents& shape) {
  Tensor tensor{.type = onnx::ir_type(signature.element_type).value_or(Type::Float), .shape = shape};
  size_t count = 1;
  for (const int64_t extent : shape) count *= static_cast<size_t>(extent);
  tensor.floats.resize(tensor.type == Type::Float ? count : 0);
  tensor.ints.resize(tensor.type == Type::Float ? 0 : count);
  return tensor;
}

}  // namespace

std::vector<int64_t> evaluate_shape(const Shape& shape, Symbols symbols) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Dim& extent : shape) extents.push_back(extent.evaluate(symbols));
  return extents;
}

CpuNetwork::CpuNetwork(const std::shared_ptr<const Model>& model, const Bindings& bindings)
    : session_(std::make_shared<const OnnxRuntime>(), model),
      weight_bytes_(static_cast<uint64_t>(model->weight_count) * sizeof(float)) {
  for (const OutputBinding& output : bindings.outputs) {
    const auto found = std::ranges::find(model->outputs, output.tensor, &TensorSignature::name);
    output_indices_.push_back(static_cast<size_t>(found - model->outputs.begin()));
  }
  const auto probe = [&](std::span<const Extents> input_shapes) -> std::optional<std::vector<Extents>> {
    std::vector<Tensor> inputs;
    for (const Extents& shape : input_shapes) inputs.push_back(zeros(model->inputs[inputs.size()], shape));
    try {
      std::vector<Extents> shapes;
      for (const Tensor& output : bound_outputs(inputs)) shapes.push_back(output.shape);
      return shapes;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidInput) throw;
      return std::nullopt;
    }
  };
  const SurroundingGraphs graphs = lower_around_network(*model, bindings, probe);
  graphs_ = {simplify(graphs.before), simplify(graphs.after)};
}

std::vector<Tensor> CpuNetwork::bound_outputs(std::span<const Tensor> inputs) const {
  const std::vector<Tensor> all = session_.run(inputs);
  std::vector<Tensor> bound;
  bound.reserve(output_indices_.size());
  for (const size_t index : output_indices_) bound.push_back(all.at(index));
  return bound;
}

std::vector<Tensor> CpuNetwork::run_network(std::span<const Tensor> inputs, Symbols symbols) const {
  std::vector<Tensor> outputs = bound_outputs(inputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Port& port = after().inputs[before().inputs.size() + index];
    const std::vector<int64_t> expected = evaluate_shape(after()[port.value].shape, symbols);
    if (outputs[index].shape != expected) {
      fail(ErrorCode::InvalidInput,
           "the network gave '{}' the shape {}, where {} was expected\n  an output's shape must follow from the "
           "inputs' shapes",
           port.name, outputs[index].shape, expected);
    }
  }
  return outputs;
}

std::vector<Tensor> CpuNetwork::run_pass(std::vector<Tensor> inputs, Symbols symbols) const {
  for (Tensor& output : run_network(interpret(before(), inputs, symbols), symbols)) inputs.push_back(std::move(output));
  return interpret(after(), inputs, symbols);
}

}  // namespace tensorpass
