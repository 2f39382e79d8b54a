// Fills in a Target from a device's limits.
#include "backends/targets.h"

#include <algorithm>

#include "base/error.h"
#include "codegen/program.h"
#include "gpu/vulkan/imported_kernel.h"

namespace tensorpass {
namespace {

constexpr uint32_t kNvidia = 0x10de;

// NVIDIA's driver gives a queue that can draw only this much of each multiprocessor's shared memory, and shaders on a
// compute-only queue somewhat more. Measured on Hopper.
constexpr int kSharedBytesWithGraphics = 48 << 10;
constexpr int kShaderSharedBytesWithoutGraphics = 100 << 10;

bool queue_has_graphics(const VulkanDevice& device) {
  return (device.physical().queue_families[device.queue_family()].queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0;
}

// As every card since Turing reports it.
Target nvidia_target(int multiprocessor_shared_bytes) {
  return {.shared_bytes = 48 << 10,
          .max_threads = 1024,
          .push_constant_bytes = 256,
          .multiprocessor_shared_bytes = multiprocessor_shared_bytes,
          .for_any_card = true,
          .matrix_shapes = {{16, 16, 16}, {16, 8, 16}, {16, 8, 8}}};
}

Target as_cuda(Target target, int compute_capability) {
  target.language = Language::Cuda;
  target.matrix_shapes.clear();
  target.shared_bytes = std::min(target.shared_bytes, static_cast<int>(kMaxImportedSharedBytes));
  target.compute_capability = compute_capability;
  target.wgmma = compute_capability == 90;
  return target;
}

}  // namespace

Target glsl_target(const VulkanDevice& device, bool allow_cooperative_matrix) {
  const PhysicalDevice& physical = device.physical();
  const VkPhysicalDeviceLimits& limits = physical.properties.limits;
  Target target;
  target.shared_bytes = static_cast<int>(limits.maxComputeSharedMemorySize);
  target.max_threads =
      static_cast<int>(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]));
  target.push_constant_bytes =
      static_cast<int>(std::min<size_t>(limits.maxPushConstantsSize, sizeof(Dispatch::arguments)));
  target.multiprocessors = static_cast<int>(physical.multiprocessors);
  if (physical.properties.vendorID == kNvidia) {
    target.multiprocessor_shared_bytes =
        queue_has_graphics(device) ? kSharedBytesWithGraphics : kShaderSharedBytesWithoutGraphics;
  }
  target.software = physical.is_software();
  target.subgroup_size = static_cast<int>(physical.subgroup_size);
  if (allow_cooperative_matrix && physical.can_fix_subgroup_size &&
      device.why_missing(Capability::CooperativeMatrix).empty()) {
    for (const auto& [m, n, k] : physical.matrix_shapes()) {
      target.matrix_shapes.push_back({static_cast<int>(m), static_cast<int>(n), static_cast<int>(k)});
    }
  }
  return target;
}

Target cuda_target(const VulkanDevice& device, int compute_capability, int multiprocessors) {
  if (compute_capability < kOldestComputeCapability) {
    fail(ErrorCode::Unavailable, "{} has compute capability {}.{}, and the CUDA kernels need 7.5",
         device.physical().name(), compute_capability / 10, compute_capability % 10);
  }
  Target target = as_cuda(glsl_target(device, false), compute_capability);
  target.multiprocessor_shared_bytes = queue_has_graphics(device) ? kSharedBytesWithGraphics : 0;
  target.multiprocessors = multiprocessors;
  return target;
}

std::vector<Target> typical_shader_targets() {
  const Target square_matrices{
      .shared_bytes = 32 << 10, .max_threads = 1024, .for_any_card = true, .matrix_shapes = {{16, 16, 16}}};
  const Target plain{.shared_bytes = 32 << 10, .max_threads = 1024, .for_any_card = true};
  Target software = plain;
  software.software = true;
  return {nvidia_target(kSharedBytesWithGraphics), nvidia_target(kShaderSharedBytesWithoutGraphics), square_matrices,
          plain, software};
}

std::vector<Target> typical_cuda_targets(int compute_capability) {
  return {as_cuda(nvidia_target(kSharedBytesWithGraphics), compute_capability),
          as_cuda(nvidia_target(0), compute_capability)};
}

std::string cuda_architecture(const Target& target) {
  return fmt::format("sm_{}{}", target.compute_capability, target.wgmma ? "a" : "");
}

}  // namespace tensorpass
