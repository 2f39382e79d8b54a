// A stage's network as a routine that ONNX Runtime runs.
#pragma once

#include "backends/onnxruntime/session.h"
#include "model/stages.h"

namespace tensorpass {

// Fails with Unavailable without ONNX Runtime, and with Unsupported if that refuses the model.
ExternalNetwork make_cpu_network(const PassStage& stage);
// Its engine is built later, for each workspace. `fp32_nodes` are the pass's.
ExternalNetwork make_tensorrt_network(const PassStage& stage, std::span<const std::string> fp32_nodes);

// OnnxSession::run_in_place, with one output for each of the routine's.
void run_bound_outputs(const OnnxSession& session, const Routine& routine, std::span<const DenseTensor> inputs,
                       std::span<const DenseTensor> outputs);

}  // namespace tensorpass
