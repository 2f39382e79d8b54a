// The back ends that run generated kernels: `cuda`, `cuda-interop` and `vulkan`.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/platform.h"
#include "backends/vulkan/loaded_program.h"

namespace tensorpass {

// `platform` and `graph`, which has been through the rewrites, must outlive the back end.
std::unique_ptr<Backend> make_kernel_backend(const Platform& platform, const Graph& graph, const Target& target,
                                             CudaRoute route, const PassOptions& options);

}  // namespace tensorpass
