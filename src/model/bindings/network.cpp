// Takes an external network's shapes from the importer where it can, and otherwise from trial runs.
#include "model/bindings/network.h"

#include "base/error.h"
#include "model/calls.h"

namespace tensorpass {
namespace {

std::vector<Value> import_stage(GraphBuilder& builder, const PassStage& stage, std::span<const Value> inputs) {
  try {
    return add_network(builder, *stage.model, inputs, stage.bindings.outputs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;
    fail(error.code(), "{}{}", error.what(), padding_advice(*stage.model, stage.bindings));
  }
}

// Adds only the network's requirements to `builder`, and those only if it succeeds.
std::vector<Shape> import_shapes(GraphBuilder& builder, const PassStage& stage, std::span<const Value> inputs) {
  GraphBuilder scratch;
  for (const std::string& name : builder.symbols()) scratch.symbol(name);
  std::vector<Value> ports;
  for (const Value input : inputs) ports.push_back(scratch.input("", PortKind::Buffer, input.shape(), input.type()));
  std::vector<Shape> shapes;
  for (const Value result : import_stage(scratch, stage, ports)) shapes.push_back(result.shape());
  for (const Requirement& requirement : scratch.requirements()) builder.require(requirement);
  return shapes;
}

}  // namespace

NetworkFit fit_network(const PassStage& stage, const ExternalNetwork* external) {
  NetworkFit none;  // a user's code takes any size, and states that of its outputs
  none.scalings.resize(stage.bindings.outputs.size());
  if (stage.routine) return none;
  try {
    return fit_by_import(*stage.model, stage.bindings);
  } catch (const Error& error) {
    if (external == nullptr || error.code() != ErrorCode::Unsupported) throw;
  }
  return fit_by_probe(*stage.model, stage.bindings, external->probe);
}

std::vector<Value> add_stage_network(GraphBuilder& builder, const PassStage& stage, const ExternalNetwork* external,
                                     const NetworkFit& fit, std::span<const Value> inputs) {
  if (external == nullptr) return import_stage(builder, stage, inputs);
  std::vector<Shape> shapes;
  try {
    shapes = import_shapes(builder, stage, inputs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    shapes = probe_output_shapes(inputs, builder.symbols().size(), fit, external->probe);
  }
  builder.set_name("network");
  return call_with_shapes(builder, external->routine, inputs, shapes);
}

bool can_be_compiled(const PassStage& stage) {
  try {
    GraphBuilder builder;
    const std::vector<Value> inputs = add_network_inputs(builder, *stage.model, stage.bindings.inputs);
    add_network(builder, *stage.model, inputs, stage.bindings.outputs);
  } catch (const Error& error) {
    return error.code() != ErrorCode::Unsupported;
  }
  return true;
}

}  // namespace tensorpass
