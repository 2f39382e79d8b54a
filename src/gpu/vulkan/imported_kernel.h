// A CUDA kernel that is launched from a Vulkan command buffer, through VK_NVX_binary_import.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "gpu/vulkan/device.h"

namespace tensorpass {

// From sm_80 on each block has 1 KiB of shared memory for the system, which this way of launching does not add by
// itself. A block that takes more than 48 KiB in all loses the VkDevice.
inline constexpr uint32_t kSystemSharedBytes = 1024;
inline constexpr uint32_t kMaxImportedSharedBytes = 48 * 1024 - kSystemSharedBytes;

class ImportedKernel {
 public:
  ImportedKernel() = default;
  ImportedKernel(const VulkanDevice& device, std::string_view cubin, const std::string& name);

  // `arguments` are the bytes of the kernel's parameters; pointers are buffer device addresses.
  void record(const VulkanDevice& device, VkCommandBuffer commands, const std::array<uint32_t, 3>& blocks,
              uint32_t threads, std::span<const std::byte> arguments) const;

 private:
  Owned<VkCuModuleNVX> module_;
  Owned<VkCuFunctionNVX> function_;
};

}  // namespace tensorpass
