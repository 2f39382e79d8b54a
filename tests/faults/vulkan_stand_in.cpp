// A vkGetInstanceProcAddr that intercepts every function, and can make any device seem to export to CUDA.
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/vulkan_list.h"
#include "faults/injector.h"
#include "faults/stand_ins.h"
#include "gpu/vulkan/functions.h"

namespace faults {
namespace {

std::map<int, VkSemaphore> exported_semaphores;

#define REAL_OF_INSTANCE(name) \
  reinterpret_cast<PFN_##name>(machine().device->vk().vkGetInstanceProcAddr(machine().device->instance(), #name))
#define REAL_OF_DEVICE(name) reinterpret_cast<PFN_##name>(machine().device->vk().vkGetDeviceProcAddr(device, #name))

VkResult list_extensions(VkPhysicalDevice physical, const char* layer, uint32_t* count, VkExtensionProperties* listed) {
  auto all = tensorpass::list_all<VkExtensionProperties>(REAL_OF_INSTANCE(vkEnumerateDeviceExtensionProperties),
                                                         physical, layer);
  all.push_back({VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, 1});
  all.push_back({VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME, 1});
  *count = static_cast<uint32_t>(listed != nullptr ? std::min<size_t>(*count, all.size()) : all.size());
  if (listed != nullptr) std::copy_n(all.begin(), *count, listed);
  return VK_SUCCESS;
}

void claim_exports(VkPhysicalDevice /*physical*/, const VkPhysicalDeviceExternalSemaphoreInfo* /*info*/,
                   VkExternalSemaphoreProperties* properties) {
  properties->externalSemaphoreFeatures = VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT;
}

// Unlinks the struct of this type from a chain that the library built for one call.
void unlink(const void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  for (; link != nullptr; link = link->pNext) {
    if (link->pNext != nullptr && link->pNext->sType == type) link->pNext = link->pNext->pNext;
  }
}

VkResult create_buffer(VkDevice device, const VkBufferCreateInfo* info, const VkAllocationCallbacks* callbacks,
                       VkBuffer* buffer) {
  VkBufferCreateInfo plain = *info;
  unlink(&plain, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
  return REAL_OF_DEVICE(vkCreateBuffer)(device, &plain, callbacks, buffer);
}

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkDeviceMemory* memory) {
  VkMemoryAllocateInfo plain = *info;
  unlink(&plain, VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO);
  return REAL_OF_DEVICE(vkAllocateMemory)(device, &plain, callbacks, memory);
}

VkResult create_semaphore(VkDevice device, const VkSemaphoreCreateInfo* info, const VkAllocationCallbacks* callbacks,
                          VkSemaphore* semaphore) {
  VkSemaphoreTypeCreateInfo type = *static_cast<const VkSemaphoreTypeCreateInfo*>(info->pNext);
  type.pNext = nullptr;
  const VkSemaphoreCreateInfo plain{.sType = info->sType, .pNext = &type};
  return REAL_OF_DEVICE(vkCreateSemaphore)(device, &plain, callbacks, semaphore);
}

VkResult export_memory(VkDevice /*device*/, const VkMemoryGetFdInfoKHR* /*info*/, int* descriptor) {
  *descriptor = open("/dev/null", O_RDONLY);
  return VK_SUCCESS;
}

VkResult export_semaphore(VkDevice device, const VkSemaphoreGetFdInfoKHR* info, int* descriptor) {
  export_memory(device, nullptr, descriptor);
  exported_semaphores[*descriptor] = info->semaphore;
  return VK_SUCCESS;
}

void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
  REAL_OF_INSTANCE(vkGetPhysicalDeviceProperties)(physical, properties);
  if (machine().vulkan_version != 0) properties->apiVersion = machine().vulkan_version;
  if (machine().shared_bytes != 0) properties->limits.maxComputeSharedMemorySize = machine().shared_bytes;
}

template <typename Function>
PFN_vkVoidFunction untyped(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

PFN_vkVoidFunction replacement(std::string_view name, PFN_vkVoidFunction real) {
  static const std::map<std::string_view, PFN_vkVoidFunction> kExporting{
      {"vkEnumerateDeviceExtensionProperties", untyped(list_extensions)},
      {"vkGetPhysicalDeviceExternalSemaphoreProperties", untyped(claim_exports)},
      {"vkCreateBuffer", untyped(create_buffer)},
      {"vkAllocateMemory", untyped(allocate_memory)},
      {"vkCreateSemaphore", untyped(create_semaphore)},
      {"vkGetMemoryFdKHR", untyped(export_memory)},
      {"vkGetSemaphoreFdKHR", untyped(export_semaphore)}};
  if (name == machine().missing_function) return nullptr;
  if (name == "vkGetPhysicalDeviceProperties") return untyped(get_properties);
  return machine().simulates_cuda && kExporting.contains(name) ? kExporting.at(name) : real;
}

PFN_vkVoidFunction intercepted(std::string_view wanted, PFN_vkVoidFunction real) {
  const PFN_vkVoidFunction next = replacement(wanted, real);
#define INTERCEPT(name) \
  if (wanted == #name) return untyped(intercept([] {}, #name, reinterpret_cast<PFN_##name>(next)));
  TP_INSTANCE_FUNCTIONS(INTERCEPT)
  TP_DEVICE_FUNCTIONS(INTERCEPT)
  INTERCEPT(vkGetMemoryFdKHR)
  INTERCEPT(vkGetSemaphoreFdKHR)
#undef INTERCEPT
  return next;
}

PFN_vkVoidFunction get_device_proc_addr(VkDevice device, const char* name) {
  const InsideLibrary outside(false);
  return intercepted(name, machine().device->vk().vkGetDeviceProcAddr(device, name));
}

}  // namespace

Machine& machine() {
  static Machine the_machine;
  return the_machine;
}

PFN_vkVoidFunction get_instance_proc_addr(VkInstance instance, const char* name) {
  const InsideLibrary outside(false);
  if (std::strcmp(name, "vkGetDeviceProcAddr") == 0) return untyped(get_device_proc_addr);
  return intercepted(name, machine().device->vk().vkGetInstanceProcAddr(instance, name));
}

VkSemaphore semaphore_of(int descriptor) { return exported_semaphores.at(descriptor); }

}  // namespace faults
