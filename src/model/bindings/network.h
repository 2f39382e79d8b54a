// Puts a stage's network between its bindings: imported, or as a call to another runtime.
#pragma once

#include "model/bindings/fit.h"
#include "model/stages.h"

namespace tensorpass {

// `external` is null for a network that is compiled.
NetworkFit fit_network(const PassStage& stage, const ExternalNetwork* external);

// Gives one value for each of Bindings::outputs.
std::vector<Value> add_stage_network(GraphBuilder& builder, const PassStage& stage, const ExternalNetwork* external,
                                     const NetworkFit& fit, std::span<const Value> inputs);

// Whether the importer has every operator of the stage's network.
bool can_be_compiled(const PassStage& stage);

}  // namespace tensorpass
