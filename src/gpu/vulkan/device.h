// A VkDevice that the library borrows, and the way in which it may submit work there.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "base/vulkan_handle.h"
#include "gpu/vulkan/capabilities.h"
#include "gpu/vulkan/physical_device.h"

namespace tensorpass {

// What one side of a barrier does.
struct Access {
  VkPipelineStageFlags stages = 0;
  VkAccessFlags memory = 0;
};

inline constexpr Access kAnyAccess{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
inline constexpr Access kComputeAccess{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                       VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
inline constexpr Access kHostRead{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT};

struct MemoryRequest {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkMemoryRequirements requirements{};
  VkMemoryPropertyFlags required_flags = 0, preferred_flags = 0;
};

// Memory that has been bound to a buffer. It is freed with the last copy of `owner`.
struct BoundMemory {
  std::shared_ptr<void> owner;
  void* mapped = nullptr;
};

// The host's own allocators; either may be empty.
struct HostAllocators {
  std::function<BoundMemory(const MemoryRequest&)> device_memory;
  std::shared_ptr<const VkAllocationCallbacks> host_memory;
};

// Thread-safe.
class VulkanDevice {
 public:
  using Submit = std::function<VkResult(const VkSubmitInfo&, VkFence)>;

  // `info` is what the device was made with.
  VulkanDevice(PhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info, uint32_t queue_family,
               Submit submit, bool debug_labels = false, HostAllocators allocators = {});

  const PhysicalDevice& physical() const { return physical_; }
  const VulkanFunctions& vk() const { return vk_; }
  DeviceHandle handle() const { return handle_; }
  const HostAllocators& allocators() const { return allocators_; }
  uint32_t queue_family() const { return queue_family_; }

  // Empty if the device has the capability.
  const std::string& why_missing(Capability capability) const { return missing_[static_cast<size_t>(capability)]; }
  // Fails with Unavailable, giving why_missing.
  void require(Capability capability) const;

  void barrier(VkCommandBuffer commands, Access before, Access after) const;
  // These do nothing unless the host asked for labels.
  void begin_label(VkCommandBuffer commands, const char* text) const;
  void end_label(VkCommandBuffer commands) const;

  // Records, submits and waits. The commands' writes are then visible to the host and to all later commands.
  void run(const std::function<void(VkCommandBuffer)>& record) const;

 private:
  PhysicalDevice physical_;
  VulkanFunctions vk_;
  HostAllocators allocators_;
  DeviceHandle handle_;
  uint32_t queue_family_;
  Submit submit_;
  bool debug_labels_;
  std::array<std::string, kCapabilityCount> missing_;
};

// Calls `use` with a second device on the same GPU, which can be lost without harm to the first.
void with_private_device(const VulkanDevice& like, std::span<const Capability> capabilities,
                         const std::function<void(const VulkanDevice&)>& use);

}  // namespace tensorpass
