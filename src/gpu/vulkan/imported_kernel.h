// A CUDA kernel that is launched from a Vulkan command buffer, through VK_NVX_binary_import.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "gpu/vulkan/device.h"

namespace tensorpass {

// Of static shared memory. A block that takes more than 48 KiB loses the VkDevice, and the system takes 1 KiB of that.
inline constexpr uint32_t kMaxImportedSharedBytes = 47 * 1024;

class ImportedKernel {
 public:
  ImportedKernel() = default;
  ImportedKernel(const VulkanDevice& device, std::string_view cubin, const std::string& name);

  // `arguments` are the bytes of the kernel's parameters; pointers are buffer device addresses.
  void record(const VulkanDevice& device, VkCommandBuffer commands, const std::array<uint32_t, 3>& blocks,
              const std::array<uint32_t, 3>& threads, std::span<const std::byte> arguments) const;

 private:
  Owned<VkCuModuleNVX> module_;
  Owned<VkCuFunctionNVX> function_;
};

}  // namespace tensorpass
