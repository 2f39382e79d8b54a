// What the library knows of a physical device.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/vulkan/functions.h"

namespace tensorpass {

using Uuid = std::array<uint8_t, VK_UUID_SIZE>;

struct PhysicalDevice {
  // Fails with Unavailable below Vulkan 1.2.
  PhysicalDevice(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance, VkPhysicalDevice device);

  bool has_extension(std::string_view extension) const;
  std::string_view name() const { return properties.deviceName; }
  bool is_software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
  // Changes with the device and with its driver; for cache keys.
  std::string identity() const;
  // Of the subgroup-scope products with fp16 operands and an fp32 accumulator: m, n and k.
  std::vector<std::array<uint32_t, 3>> matrix_shapes() const;

  VulkanFunctions vk;  // the instance's only
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<VkExtensionProperties> extensions;
  std::vector<VkQueueFamilyProperties> queue_families;
  Uuid uuid{};
  uint64_t max_allocation_bytes = 0;
  uint32_t subgroup_size = 0;  // 32 if compute pipelines can require that, or else the device's own
  bool can_fix_subgroup_size = false;
  uint32_t multiprocessors = 0;  // 0 when unknown
};

}  // namespace tensorpass
