// Queries a physical device's properties and limits.
#include "gpu/vulkan/physical_device.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/vulkan_list.h"

namespace tensorpass {
namespace {

template <typename Properties>
Properties query(const PhysicalDevice& device, VkStructureType type) {
  Properties properties{.sType = type};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &properties};
  device.vk.vkGetPhysicalDeviceProperties2(device.handle, &all);
  return properties;
}

uint64_t largest_local_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  uint64_t largest = 0;
  for (uint32_t index = 0; index < memory.memoryHeapCount; ++index) {
    const VkMemoryHeap& heap = memory.memoryHeaps[index];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
  }
  return largest;
}

}  // namespace

PhysicalDevice::PhysicalDevice(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance,
                               VkPhysicalDevice device)
    : handle(device) {
  if (get_instance_proc_addr == nullptr || instance == VK_NULL_HANDLE || device == VK_NULL_HANDLE) {
    fail(ErrorCode::InvalidArgument, "get_instance_proc_addr, instance and physical_device must all be given");
  }
  vk.load_instance(get_instance_proc_addr, instance);
  vk.vkGetPhysicalDeviceProperties(handle, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_2 || vk.vkGetPhysicalDeviceProperties2 == nullptr) {
    fail(ErrorCode::Unavailable, "{} or its VkInstance is older than Vulkan 1.2\n  update the driver", name());
  }
  vk.vkGetPhysicalDeviceMemoryProperties(handle, &memory);
  extensions = list_all<VkExtensionProperties>(vk.vkEnumerateDeviceExtensionProperties, handle, nullptr);
  queue_families = list_all<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, handle);

  const auto core =
      query<VkPhysicalDeviceVulkan11Properties>(*this, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  std::ranges::copy(core.deviceUUID, uuid.begin());
  max_allocation_bytes = std::min(core.maxMemoryAllocationSize, largest_local_heap(memory));
  subgroup_size = core.subgroupSize;
  if (has_extension(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    const auto control = query<VkPhysicalDeviceSubgroupSizeControlProperties>(
        *this, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    can_fix_subgroup_size = (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    if (can_fix_subgroup_size && control.minSubgroupSize <= 32 && control.maxSubgroupSize >= 32) subgroup_size = 32;
  }
  if (has_extension(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    multiprocessors = query<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                          *this, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                          .shaderSMCount;
  }
}

bool PhysicalDevice::has_extension(std::string_view extension) const {
  return std::ranges::any_of(extensions, [&](const auto& offered) { return extension == offered.extensionName; });
}

std::string PhysicalDevice::identity() const {
  return fmt::format("{} {:02x} {:02x} {}", name(), fmt::join(uuid, ""), fmt::join(properties.pipelineCacheUUID, ""),
                     properties.driverVersion);
}

std::vector<std::array<uint32_t, 3>> PhysicalDevice::matrix_shapes() const {
  if (!has_extension(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) return {};
  uint32_t count = 0;
  check_vulkan(vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(handle, &count, nullptr), "list matrix shapes");
  std::vector<VkCooperativeMatrixPropertiesKHR> products(
      count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  check_vulkan(vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(handle, &count, products.data()),
               "list matrix shapes");
  std::vector<std::array<uint32_t, 3>> shapes;
  for (const VkCooperativeMatrixPropertiesKHR& product : products) {
    if (product.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && product.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
        product.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && product.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
        product.scope == VK_SCOPE_SUBGROUP_KHR && product.saturatingAccumulation == VK_FALSE) {
      shapes.push_back({product.MSize, product.NSize, product.KSize});
    }
  }
  return shapes;
}

}  // namespace tensorpass
