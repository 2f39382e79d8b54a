// A stage's network as a routine that ONNX Runtime runs.
#pragma once

#include "model/stages.h"

namespace tensorpass {

// Fails with Unavailable without ONNX Runtime, and with Unsupported if that refuses the model.
ExternalNetwork make_cpu_network(const PassStage& stage);

}  // namespace tensorpass
