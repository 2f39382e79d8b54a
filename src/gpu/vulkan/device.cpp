// Barriers, labels and one-off submissions on a borrowed device.
#include "gpu/vulkan/device.h"

#include <memory>

#include "base/error.h"

namespace tensorpass {

VulkanDevice::VulkanDevice(PhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info,
                           uint32_t queue_family, Submit submit, bool debug_labels, HostAllocators allocators)
    : physical_(std::move(physical)),
      vk_(physical_.vk),
      allocators_(std::move(allocators)),
      handle_(device, allocators_.host_memory.get()),
      queue_family_(queue_family),
      submit_(std::move(submit)),
      debug_labels_(debug_labels && vk_.vkCmdBeginDebugUtilsLabelEXT != nullptr) {
  if (queue_family >= physical_.queue_families.size() ||
      (physical_.queue_families[queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    fail(ErrorCode::InvalidArgument, "queue family {} of {} cannot run compute work", queue_family, physical_.name());
  }
  vk_.load_device(device);
  if (vk_.vkGetBufferDeviceAddress == nullptr) {
    fail(ErrorCode::Unavailable,
         "the VkDevice lacks Vulkan 1.2's functions\n  set VkApplicationInfo::apiVersion to 1.2 or later");
  }
  for (size_t index = 0; index < missing_.size(); ++index) {
    missing_[index] = tensorpass::why_missing(static_cast<Capability>(index), physical_, info);
  }
}

void VulkanDevice::require(Capability capability) const {
  if (!why_missing(capability).empty()) throw Error(ErrorCode::Unavailable, why_missing(capability));
}

void VulkanDevice::barrier(VkCommandBuffer commands, Access before, Access after) const {
  const VkMemoryBarrier memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = before.memory, .dstAccessMask = after.memory};
  vk_.vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void VulkanDevice::begin_label(VkCommandBuffer commands, const char* text) const {
  if (!debug_labels_) return;
  const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = text};
  vk_.vkCmdBeginDebugUtilsLabelEXT(commands, &label);
}

void VulkanDevice::end_label(VkCommandBuffer commands) const {
  if (debug_labels_) vk_.vkCmdEndDebugUtilsLabelEXT(commands);
}

void VulkanDevice::run(const std::function<void(VkCommandBuffer)>& record) const {
  const Owned<VkCommandPool> pool(
      handle_, vk_.vkCreateCommandPool, vk_.vkDestroyCommandPool,
      VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = queue_family_},
      "create a command pool");
  const Owned<VkFence> fence(handle_, vk_.vkCreateFence, vk_.vkDestroyFence,
                             VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
  const VkCommandBufferAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool.get(), .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check_vulkan(vk_.vkAllocateCommandBuffers(handle_, &allocation, &commands), "allocate a command buffer");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check_vulkan(vk_.vkBeginCommandBuffer(commands, &begin), "begin a command buffer");
  record(commands);
  barrier(commands, kAnyAccess, {kAnyAccess.stages | kHostRead.stages, kAnyAccess.memory});
  check_vulkan(vk_.vkEndCommandBuffer(commands), "record a command buffer");
  const VkSubmitInfo submit{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  check_vulkan(submit_(submit, fence.get()), "submit commands through the host's callback");
  check_vulkan(vk_.vkWaitForFences(handle_, 1, fence.address(), VK_TRUE, UINT64_MAX), "finish the commands");
}

void with_private_device(const VulkanDevice& like, std::span<const Capability> capabilities,
                         const std::function<void(const VulkanDevice&)>& use) {
  const PhysicalDevice& physical = like.physical();
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = like.queue_family(),
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue_info};
  const Requirements requirements(physical, capabilities, info);
  VulkanFunctions vk = physical.vk;
  VkDevice handle = VK_NULL_HANDLE;
  check_vulkan(vk.vkCreateDevice(physical.handle, &info, nullptr, &handle), "create a device for a self-test");
  vk.load_device(handle);
  const auto destroy = [&](VkDevice device) { vk.vkDestroyDevice(device, nullptr); };
  const std::unique_ptr<VkDevice_T, decltype(destroy)> owner(handle, destroy);
  VkQueue queue = VK_NULL_HANDLE;
  vk.vkGetDeviceQueue(handle, like.queue_family(), 0, &queue);
  use(VulkanDevice(physical, handle, info, like.queue_family(), [&](const VkSubmitInfo& submit, VkFence fence) {
    return vk.vkQueueSubmit(queue, 1, &submit, fence);
  }));
}

}  // namespace tensorpass
