// Joins a session to the outputs that a stage binds.
#include "backends/onnxruntime/external_network.h"

#include "backends/onnxruntime/port_data.h"
#include "backends/onnxruntime/session.h"
#include "base/error.h"
#include "model/bindings/tensors.h"

namespace tensorpass {
namespace {

std::optional<std::vector<Extents>> try_shapes(const Routine& routine, std::span<const Extents> input_shapes) {
  std::vector<Tensor> inputs;
  for (const Extents& shape : input_shapes)
    inputs.push_back(zeros(type_of(routine.inputs[inputs.size()].element), shape));
  try {
    std::vector<Extents> shapes;
    for (const Tensor& output : routine.run(inputs)) shapes.push_back(output.shape);
    return shapes;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;
    return std::nullopt;
  }
}

}  // namespace

ExternalNetwork make_cpu_network(const PassStage& stage) {
  const Model& model = *stage.model;
  const auto session = std::make_shared<const OnnxSession>(std::make_shared<const OnnxRuntime>(), stage.model);
  const auto routine = std::make_shared<Routine>(Routine{.kind = RoutineKind::Cpu, .name = model.name});
  for (const TensorSignature& input : model.inputs)
    routine->inputs.push_back({input.name, element_of(element_type(input))});
  std::vector<size_t> indices;  // in the model, of each bound output
  for (const OutputBinding& output : stage.bindings.outputs) {
    indices.push_back(output_index(model, output.tensor));
    routine->outputs.push_back({output.tensor, element_of(element_type(model.outputs[indices.back()]))});
  }
  routine->run = [session, indices](std::span<const Tensor> inputs) {
    std::vector<Tensor> all = session->run(inputs);
    std::vector<Tensor> bound;
    for (const size_t index : indices) bound.push_back(std::move(all.at(index)));
    return bound;
  };
  return {routine, [routine](std::span<const Extents> shapes) { return try_shapes(*routine, shapes); }};
}

}  // namespace tensorpass
