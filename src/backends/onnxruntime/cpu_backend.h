// The `cpu` back end: the bindings run as shaders, and the network in ONNX Runtime between them, over mapped memory.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/onnxruntime/cpu_network.h"
#include "backends/platform.h"

namespace tensorpass {

// `platform` and `network` must outlive the back end. With no device it has a signature, but cannot reserve.
std::unique_ptr<Backend> make_cpu_backend(const Platform& platform, const CpuNetwork& network,
                                          const PassOptions& options);

}  // namespace tensorpass
