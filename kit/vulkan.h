// The Vulkan functions that the kit and its users call, loaded at run time so that a program starts without Vulkan.
#pragma once

#include <vulkan/vulkan_core.h>

#include "base/vulkan_handle.h"

// clang-format off
#define TP_KIT_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) X(vkDestroyInstance) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) \
  X(vkGetDeviceProcAddr) X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceFormatProperties) \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceQueueFamilyProperties) \
  X(vkCreateDebugUtilsMessengerEXT) X(vkDestroyDebugUtilsMessengerEXT) \
  X(vkCmdBeginDebugUtilsLabelEXT) X(vkCmdEndDebugUtilsLabelEXT)

#define TP_KIT_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkBeginCommandBuffer) X(vkCmdBeginRendering) \
  X(vkCmdBindDescriptorSets) X(vkCmdBindIndexBuffer) X(vkCmdBindPipeline) X(vkCmdBindVertexBuffers) X(vkCmdBlitImage) \
  X(vkCmdClearColorImage) X(vkCmdClearDepthStencilImage) X(vkCmdCopyBuffer) X(vkCmdCopyBufferToImage) \
  X(vkCmdCopyImageToBuffer) X(vkCmdDispatch) X(vkCmdDraw) X(vkCmdDrawIndexed) X(vkCmdEndRendering) X(vkCmdFillBuffer) \
  X(vkCmdPipelineBarrier) X(vkCmdPipelineBarrier2) X(vkCmdPushConstants) X(vkCmdResetQueryPool) X(vkCmdSetCullMode) \
  X(vkCmdSetFrontFace) X(vkCmdSetScissor) X(vkCmdSetViewport) X(vkCmdUpdateBuffer) X(vkCmdWriteTimestamp) \
  X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) \
  X(vkCreateFence) X(vkCreateGraphicsPipelines) X(vkCreateImageView) X(vkCreatePipelineLayout) X(vkCreateQueryPool) \
  X(vkCreateSampler) X(vkCreateShaderModule) X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) \
  X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) X(vkDestroyFence) X(vkDestroyImageView) X(vkDestroyPipeline) \
  X(vkDestroyPipelineLayout) X(vkDestroyQueryPool) X(vkDestroySampler) X(vkDestroyShaderModule) X(vkDeviceWaitIdle) \
  X(vkEndCommandBuffer) X(vkGetBufferDeviceAddress) X(vkGetDeviceQueue) X(vkGetQueryPoolResults) \
  X(vkGetSemaphoreCounterValue) X(vkQueueSubmit) X(vkResetCommandPool) X(vkResetFences) X(vkUpdateDescriptorSets) \
  X(vkWaitForFences) X(vkResetDescriptorPool) X(vkCreateImage) X(vkDestroyImage) X(vkGetImageMemoryRequirements) \
  X(vkCmdCopyImage) X(vkCmdClearAttachments)
// clang-format on

namespace kit {

using tensorpass::check_vulkan;
using tensorpass::Owned;

// A function that the device's Vulkan version or extensions lack is null.
struct VulkanFunctions {
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
#define TP_KIT_DECLARE(name) PFN_##name name = nullptr;
  TP_KIT_INSTANCE_FUNCTIONS(TP_KIT_DECLARE)
  TP_KIT_DEVICE_FUNCTIONS(TP_KIT_DECLARE)
#undef TP_KIT_DECLARE
};

}  // namespace kit
