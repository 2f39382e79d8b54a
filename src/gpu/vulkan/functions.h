// The Vulkan functions that the library calls, all of which come from the host's vkGetInstanceProcAddr.
#pragma once

#include <vulkan/vulkan_core.h>

// clang-format off
#define TP_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) X(vkEnumerateDeviceExtensionProperties) X(vkGetDeviceProcAddr) X(vkGetPhysicalDeviceFeatures2) \
  X(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) X(vkGetPhysicalDeviceExternalSemaphoreProperties) \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkCmdBeginDebugUtilsLabelEXT) X(vkCmdEndDebugUtilsLabelEXT)

#define TP_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdCuLaunchKernelNVX) \
  X(vkCmdDispatch) X(vkCmdFillBuffer) X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdResetQueryPool) \
  X(vkCmdWriteTimestamp) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateCuFunctionNVX) X(vkCreateCuModuleNVX) X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) \
  X(vkCreateFence) X(vkCreatePipelineCache) X(vkCreatePipelineLayout) X(vkCreateQueryPool) X(vkCreateSemaphore) \
  X(vkCreateShaderModule) X(vkDestroyBuffer) X(vkDestroyCommandPool) X(vkDestroyCuFunctionNVX) X(vkDestroyCuModuleNVX) \
  X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) X(vkDestroyFence) X(vkDestroyPipeline) \
  X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) X(vkDestroyQueryPool) X(vkDestroySemaphore) \
  X(vkDestroyShaderModule) X(vkEndCommandBuffer) X(vkFreeMemory) X(vkGetBufferDeviceAddress) \
  X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) X(vkGetPipelineCacheData) X(vkGetQueryPoolResults) \
  X(vkGetSemaphoreCounterValue) X(vkMapMemory) X(vkQueueSubmit) X(vkSignalSemaphore) X(vkUpdateDescriptorSets) \
  X(vkWaitForFences) X(vkWaitSemaphores)
// clang-format on

namespace tensorpass {

// A function of an extension that is not enabled is null.
struct VulkanFunctions {
#define TP_DECLARE(name) PFN_##name name = nullptr;
  TP_INSTANCE_FUNCTIONS(TP_DECLARE)
  TP_DEVICE_FUNCTIONS(TP_DECLARE)
#undef TP_DECLARE

  void load_instance(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
#define TP_LOAD(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
    TP_INSTANCE_FUNCTIONS(TP_LOAD)
#undef TP_LOAD
  }

  void load_device(VkDevice device) {
#define TP_LOAD(name) name = reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name));
    TP_DEVICE_FUNCTIONS(TP_LOAD)
#undef TP_LOAD
  }
};

}  // namespace tensorpass
