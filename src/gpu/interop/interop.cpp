// Passes file descriptors from Vulkan to CUDA.
#include "gpu/interop/interop.h"

#include "base/error.h"

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace tensorpass {
namespace {

template <typename GetFd, typename Info>
int export_descriptor(const VulkanDevice& device, const char* function, const Info& info) {
  const auto get = reinterpret_cast<GetFd>(device.vk().vkGetDeviceProcAddr(device.handle(), function));
  int descriptor = -1;
  check_vulkan(get(device.handle(), &info, &descriptor), "export a file descriptor");
  return descriptor;
}

// CUDA owns the descriptor once the import succeeds.
template <typename Handle, typename Import, typename Description>
CudaOwned<Handle> import_descriptor(const CudaContext& context, typename CudaOwned<Handle>::Destroy destroy,
                                    Import import_handle, const Description& description) {
  try {
    return {context, "import a Vulkan object", destroy, import_handle, &description};
  } catch (...) {
    close(description.handle.fd);
    throw;
  }
}

CudaOwned<CUexternalMemory> import_memory(const VulkanDevice& device, const DeviceBuffer& buffer,
                                          const CudaContext& context) {
  CUDA_EXTERNAL_MEMORY_HANDLE_DESC description{.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .size = buffer.allocation_bytes(),
                                               .flags = CUDA_EXTERNAL_MEMORY_DEDICATED};
  description.handle.fd = export_descriptor<PFN_vkGetMemoryFdKHR>(
      device, "vkGetMemoryFdKHR",
      VkMemoryGetFdInfoKHR{.sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
                           .memory = buffer.memory(),
                           .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT});
  const CudaDriver& driver = context.driver();
  return import_descriptor<CUexternalMemory>(context, driver.cuDestroyExternalMemory, driver.cuImportExternalMemory,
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
                                                   .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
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
  CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD};
  description.handle.fd = export_descriptor<PFN_vkGetSemaphoreFdKHR>(
      device, "vkGetSemaphoreFdKHR",
      VkSemaphoreGetFdInfoKHR{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR,
                              .semaphore = semaphore,
                              .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT});
  const CudaDriver& driver = context.driver();
  return import_descriptor<CUexternalSemaphore>(context, driver.cuDestroyExternalSemaphore,
                                                driver.cuImportExternalSemaphore, description);
}

}  // namespace tensorpass
