// The back ends by name.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tensorpass {

enum class BackendKind : uint8_t { Cuda, CudaInterop, Vulkan, Cpu, TensorRt };

inline constexpr std::array<std::string_view, 5> kBackendNames{"cuda", "cuda-interop", "vulkan", "cpu", "tensorrt"};

inline const char* name_of(BackendKind kind) { return kBackendNames[static_cast<size_t>(kind)].data(); }

// Whether it runs networks in another runtime, and not as generated kernels.
inline bool is_external(BackendKind kind) { return kind >= BackendKind::Cpu; }

}  // namespace tensorpass
