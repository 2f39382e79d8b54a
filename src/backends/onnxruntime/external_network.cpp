// Joins a session to the outputs that a stage binds.
#include "backends/onnxruntime/external_network.h"

#include "backends/onnxruntime/port_data.h"
#include "base/error.h"
#include "base/lazy.h"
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

Routine routine_of(const PassStage& stage, RoutineKind kind) {
  const Model& model = *stage.model;
  Routine routine{.kind = kind, .name = model.name, .network = stage.model};
  for (const TensorSignature& input : model.inputs)
    routine.inputs.push_back({input.name, element_of(element_type(input))});
  for (const OutputBinding& output : stage.bindings.outputs) {
    routine.outputs.push_back(
        {output.tensor, element_of(element_type(model.outputs[output_index(model, output.tensor)]))});
  }
  return routine;
}

}  // namespace

ExternalNetwork make_cpu_network(const PassStage& stage) {
  const auto session = std::make_shared<const OnnxSession>(std::make_shared<const OnnxRuntime>(), stage.model);
  const Routine ports = routine_of(stage, RoutineKind::Cpu);
  const auto routine = std::make_shared<Routine>(ports);
  routine->run = [session, ports](std::span<const Tensor> inputs) {
    std::vector<Tensor> all = session->run(inputs);
    std::vector<Tensor> bound;
    for (const RoutineTensor& output : ports.outputs)
      bound.push_back(std::move(all.at(output_index(*ports.network, output.name))));
    return bound;
  };
  routine->run_in_place = [session, ports](std::span<const DenseTensor> inputs, std::span<const DenseTensor> outputs) {
    run_bound_outputs(*session, ports, inputs, outputs);
  };
  return {routine, [routine](std::span<const Extents> shapes) { return try_shapes(*routine, shapes); }};
}

ExternalNetwork make_tensorrt_network(const PassStage& stage, std::span<const std::string> fp32_nodes) {
  Routine routine = routine_of(stage, RoutineKind::TensorRt);
  routine.fp32 = stage.fp32;
  const std::string prefix = stage.name.empty() ? "" : stage.name + "/";
  for (const std::string& name : fp32_nodes) {
    if (name.starts_with(prefix)) routine.fp32_nodes.push_back(name.substr(prefix.size()));
  }
  const auto on_cpu = std::make_shared<Lazy<ExternalNetwork>>();
  const auto probe = [on_cpu, stage](std::span<const Extents> shapes) {
    return on_cpu->get([&] { return make_cpu_network(stage); }).probe(shapes);
  };
  return {std::make_shared<const Routine>(std::move(routine)), probe};
}

void run_bound_outputs(const OnnxSession& session, const Routine& routine, std::span<const DenseTensor> inputs,
                       std::span<const DenseTensor> outputs) {
  std::vector<DenseTensor> all(routine.network->outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    all[output_index(*routine.network, routine.outputs[index].name)] = outputs[index];
  }
  session.run_in_place(inputs, all);
}

}  // namespace tensorpass
