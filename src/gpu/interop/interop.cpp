// Passes file descriptors, or NT handles on Windows, from Vulkan to CUDA.
#include "gpu/interop/interop.h"

#include "base/error.h"
#include "gpu/vulkan/external_handles.h"

#ifdef _WIN32
#include <windows.h>
// After windows.h, whose types it uses.
#include <vulkan/vulkan_win32.h>
#else
#include <unistd.h>
#endif

namespace tensorpass {
namespace {

template <typename Get, typename Info, typename NativeHandle>
void export_handle(const VulkanDevice& device, const char* function, const Info& info, NativeHandle& handle) {
  const auto get = reinterpret_cast<Get>(device.vk().vkGetDeviceProcAddr(device.handle(), function));
  if (get == nullptr) fail(ErrorCode::Unavailable, "{} has no function {}", device.physical().name(), function);
  check_vulkan(get(device.handle(), &info, &handle), "export a handle for CUDA");
}

#ifdef _WIN32
void export_to(CUDA_EXTERNAL_MEMORY_HANDLE_DESC& description, const VulkanDevice& device, VkDeviceMemory memory) {
  description.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32;
  const VkMemoryGetWin32HandleInfoKHR info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR, .memory = memory, .handleType = kMemoryHandleType};
  export_handle<PFN_vkGetMemoryWin32HandleKHR>(device, "vkGetMemoryWin32HandleKHR", info,
                                               description.handle.win32.handle);
}

void export_to(CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC& description, const VulkanDevice& device, VkSemaphore semaphore) {
  description.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32;
  const VkSemaphoreGetWin32HandleInfoKHR info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_WIN32_HANDLE_INFO_KHR,
                                              .semaphore = semaphore,
                                              .handleType = kSemaphoreHandleType};
  export_handle<PFN_vkGetSemaphoreWin32HandleKHR>(device, "vkGetSemaphoreWin32HandleKHR", info,
                                                  description.handle.win32.handle);
}

// An NT handle stays ours, and CUDA holds its own reference.
template <typename Description>
void release(const Description& description, bool /*imported*/) {
  CloseHandle(description.handle.win32.handle);
}
#else
void export_to(CUDA_EXTERNAL_MEMORY_HANDLE_DESC& description, const VulkanDevice& device, VkDeviceMemory memory) {
  description.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
  const VkMemoryGetFdInfoKHR info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, .memory = memory, .handleType = kMemoryHandleType};
  export_handle<PFN_vkGetMemoryFdKHR>(device, "vkGetMemoryFdKHR", info, description.handle.fd);
}

void export_to(CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC& description, const VulkanDevice& device, VkSemaphore semaphore) {
  description.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
  const VkSemaphoreGetFdInfoKHR info{
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, .semaphore = semaphore, .handleType = kSemaphoreHandleType};
  export_handle<PFN_vkGetSemaphoreFdKHR>(device, "vkGetSemaphoreFdKHR", info, description.handle.fd);
}

// CUDA owns a descriptor once its import succeeds.
template <typename Description>
void release(const Description& description, bool imported) {
  if (!imported) close(description.handle.fd);
}
#endif

template <typename Handle, typename Import, typename Description>
CudaOwned<Handle> import_exported(const CudaContext& context, typename CudaOwned<Handle>::Destroy destroy,
                                  Import import_handle, const Description& description) {
  const auto import_and_release = [&](Handle* handle) {
    const CUresult result = import_handle(handle, &description);
    release(description, result == CUDA_SUCCESS);
    return result;
  };
  return {context, "import a Vulkan object", destroy, import_and_release};
}

CudaOwned<CUexternalMemory> import_memory(const VulkanDevice& device, const DeviceBuffer& buffer,
                                          const CudaContext& context) {
  CUDA_EXTERNAL_MEMORY_HANDLE_DESC description{.size = buffer.allocation_bytes(),
                                               .flags = CUDA_EXTERNAL_MEMORY_DEDICATED};
  export_to(description, device, buffer.memory());
  const CudaDriver& driver = context.driver();
  return import_exported<CUexternalMemory>(context, driver.cuDestroyExternalMemory, driver.cuImportExternalMemory,
                                           description);
}

CudaOwned<CUdeviceptr> map_memory(CUexternalMemory memory, uint64_t bytes, const CudaContext& context) {
  const CUDA_EXTERNAL_MEMORY_BUFFER_DESC range{.size = bytes};
  const CudaDriver& driver = context.driver();
  return {context, "map Vulkan's memory", driver.cuMemFree, driver.cuExternalMemoryGetMappedBuffer, memory, &range};
}

void record_transfer(const VulkanDevice& device, VkCommandBuffer commands, VkBuffer buffer, bool release) {
  const VkBufferMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                      .srcAccessMask = release ? kAnyAccess.memory : 0,
                                      .dstAccessMask = release ? 0 : kAnyAccess.memory,
                                      .srcQueueFamilyIndex = release ? device.queue_family() : VK_QUEUE_FAMILY_EXTERNAL,
                                      .dstQueueFamilyIndex = release ? VK_QUEUE_FAMILY_EXTERNAL : device.queue_family(),
                                      .buffer = buffer,
                                      .size = VK_WHOLE_SIZE};
  device.vk().vkCmdPipelineBarrier(commands, kAnyAccess.stages, kAnyAccess.stages, 0, 0, nullptr, 1, &barrier, 0,
                                   nullptr);
}

}  // namespace

void require_export(const VulkanDevice& device) {
  device.require(Capability::Timelines);
  device.require(Capability::Export);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkPhysicalDeviceExternalSemaphoreInfo info{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
                                                   .pNext = &type,
                                                   .handleType = kSemaphoreHandleType};
  VkExternalSemaphoreProperties properties{.sType = VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
  device.vk().vkGetPhysicalDeviceExternalSemaphoreProperties(device.physical().handle, &info, &properties);
  if ((properties.externalSemaphoreFeatures & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT) == 0) {
    fail(ErrorCode::Unavailable, "{} cannot export timeline semaphores", device.physical().name());
  }
}

SharedMemory::SharedMemory(const VulkanDevice& device, const DeviceBuffer& buffer, const CudaContext& context)
    : device_(device),
      buffer_(buffer.handle()),
      memory_(import_memory(device, buffer, context)),
      mapping_(map_memory(memory_.get(), buffer.bytes(), context)) {}

void SharedMemory::record_release(VkCommandBuffer commands) const { record_transfer(device_, commands, buffer_, true); }

void SharedMemory::record_acquire(VkCommandBuffer commands) const {
  record_transfer(device_, commands, buffer_, false);
}

CudaOwned<CUexternalSemaphore> share_timeline(const VulkanDevice& device, VkSemaphore semaphore,
                                              const CudaContext& context) {
  CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description{};
  export_to(description, device, semaphore);
  const CudaDriver& driver = context.driver();
  return import_exported<CUexternalSemaphore>(context, driver.cuDestroyExternalSemaphore,
                                              driver.cuImportExternalSemaphore, description);
}

}  // namespace tensorpass
