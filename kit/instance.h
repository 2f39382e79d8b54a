// A Vulkan instance on a loader that is opened at run time, and the messages of its validation layer.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "kit/vulkan.h"

namespace kit {

class Instance {
 public:
  // Fills in the instance's functions in `vk`, which must outlive it.
  Instance(VulkanFunctions& vk, bool validation, const std::vector<const char*>& extensions = {});
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance handle() const { return handle_; }
  bool has_debug_utils() const { return debug_utils_; }

  // The Vulkan 1.2 device whose name contains `name`; of several, the fastest kind.
  VkPhysicalDevice choose_device(const std::string& name) const;
  // The validation messages since the last call.
  std::vector<std::string> take_messages();

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT types,
                                                   const VkDebugUtilsMessengerCallbackDataEXT* data, void* self);

  VulkanFunctions& vk_;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  bool debug_utils_ = false;
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace kit
