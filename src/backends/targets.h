// Describes a device to the code generator.
#pragma once

#include <string>
#include <vector>

#include "gpu/vulkan/device.h"
#include "plan/target.h"

namespace tensorpass {

inline constexpr int kOldestComputeCapability = 75;

// With cooperative matrices if they are allowed, and enabled on the device.
Target glsl_target(const VulkanDevice& device, bool allow_cooperative_matrix);

// For kernels in the command buffer, with wgmma if the device has it. Fails with Unavailable if the device is too old.
Target cuda_target(const VulkanDevice& device, int compute_capability, int multiprocessors);

// What packages are compiled for, with no device at hand. The shader targets come best first.
std::vector<Target> typical_shader_targets();
std::vector<Target> typical_cuda_targets(int compute_capability);

// Such as "sm_86" or "sm_90a".
std::string cuda_architecture(const Target& target);

}  // namespace tensorpass
