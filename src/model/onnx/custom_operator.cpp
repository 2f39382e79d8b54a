// Matches a node's inputs and attributes to a routine's.
#include "model/onnx/custom_operator.h"

#include <algorithm>

#include "model/calls.h"

namespace tensorpass::onnx {
namespace {

Value parameter_from_attribute(const Call& call, const RoutineParameter& parameter) {
  std::vector<float> values = parameter.values;
  if (const Attribute* given = call.attribute(parameter.name)) {
    values = given->reals;
    for (const int64_t whole : given->integers) values.push_back(static_cast<float>(whole));
  }
  if (values.size() != parameter.values.size()) {
    fail(ErrorCode::InvalidInput, "its attribute '{}' has {} numbers, and the parameter of that name has {}",
         parameter.name, values.size(), parameter.values.size());
  }
  return call.builder().constant({Type::Float, {std::ssize(values)}, values, {}});
}

Value parameter_from_input(Value input, const RoutineParameter& parameter) {
  Value value = convert(input, Type::Float);
  if (value.node().as<op::Reshape>() != nullptr) value = value.input(0);
  const bool by_value = value.tensor() != nullptr || value.builder().is_parameter(value);
  if (!by_value || element_count(value.shape()) != std::ssize(parameter.values)) {
    fail(ErrorCode::InvalidInput,
         "its input for the parameter '{}' must be a constant or a parameter of the pass, with {} numbers\n"
         "  to take a computed tensor, declare it under the operator's inputs",
         parameter.name, parameter.values.size());
  }
  return value;
}

bool has_operator(const std::vector<NodeProto>& nodes, const std::string& name) {
  return std::ranges::any_of(nodes, [&](const NodeProto& node) {
    return node.op_type == name || node.domain + "." + node.op_type == name ||
           std::ranges::any_of(node.attributes, [&](const Attribute& each) {
             return each.graph && has_operator(each.graph->nodes, name);
           });
  });
}

}  // namespace

bool uses_operator(const Model& model, const std::string& name) {
  return has_operator(model.proto->graph.nodes, name) ||
         std::ranges::any_of(model.proto->functions,
                             [&](const FunctionProto& function) { return has_operator(function.nodes, name); });
}

std::shared_ptr<const Routine> find_custom_operator(const Model& model, const NodeProto& node) {
  if (model.operators.empty()) return nullptr;
  auto found = model.operators.find(node.domain + "." + node.op_type);
  if (found == model.operators.end()) found = model.operators.find(node.op_type);
  return found != model.operators.end() ? found->second : nullptr;
}

void lower_custom_operator(Call& call, const std::shared_ptr<const Routine>& routine) {
  const size_t tensor_count = routine->inputs.size();
  if (call.input_count() < tensor_count || call.input_count() > tensor_count + routine->parameters.size() ||
      call.output_count() > routine->outputs.size()) {
    fail(ErrorCode::InvalidInput,
         "it has {} inputs and {} outputs, and {} is declared with {} and {}\n"
         "  list them in order under the operator's `inputs` and `outputs`",
         call.input_count(), call.output_count(), routine->name, tensor_count, routine->outputs.size());
  }
  std::vector<Value> inputs;
  std::vector<Value> parameters;
  while (inputs.size() < tensor_count) inputs.push_back(call.input(inputs.size()));
  for (const RoutineParameter& parameter : routine->parameters) {
    const size_t index = tensor_count + parameters.size();
    parameters.push_back(call.has_input(index) ? parameter_from_input(call.input(index), parameter)
                                               : parameter_from_attribute(call, parameter));
  }
  const std::vector<Value> results = call_routine(call.builder(), routine, inputs, parameters);
  for (size_t index = 0; index < call.output_count(); ++index) call.set_output(index, results[index]);
}

std::shared_ptr<const Model> wrap_routine(const std::shared_ptr<const Routine>& routine,
                                          std::vector<TensorSignature> inputs, std::vector<TensorSignature> outputs) {
  constexpr const char* kOperator = "Routine";
  NodeProto node{.name = routine->name.substr(routine->name.find_last_of("/\\") + 1), .op_type = kOperator};
  for (const TensorSignature& input : inputs) node.inputs.push_back(input.name);
  for (const TensorSignature& output : outputs) node.outputs.push_back(output.name);
  const ModelProto proto{.graph = {.nodes = {std::move(node)}, .inputs = inputs, .outputs = outputs}};
  Model model{.name = routine->name, .inputs = std::move(inputs), .outputs = std::move(outputs)};
  model.proto = std::make_shared<const ModelProto>(proto);
  model.operators.emplace(kOperator, routine);
  return std::make_shared<const Model>(std::move(model));
}

}  // namespace tensorpass::onnx
