// Vulkan memory and semaphores, as CUDA sees them.
#pragma once

#include "gpu/cuda/driver.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/device.h"

namespace tensorpass {

// Fails with Unavailable unless the device can export buffers and timeline semaphores.
void require_export(const VulkanDevice& device);

// A mapping of a MemoryKind::Exported buffer, which must outlive it.
class SharedMemory {
 public:
  SharedMemory(const VulkanDevice& device, const DeviceBuffer& buffer, const CudaContext& context);

  CUdeviceptr address() const { return mapping_.get(); }

  // Hand the buffer to CUDA, and take it back.
  void record_release(VkCommandBuffer commands) const;
  void record_acquire(VkCommandBuffer commands) const;

 private:
  const VulkanDevice& device_;
  VkBuffer buffer_;
  CudaOwned<CUexternalMemory> memory_;
  CudaOwned<CUdeviceptr> mapping_;  // goes first
};

// Of an exported timeline semaphore, which must outlive it.
CudaOwned<CUexternalSemaphore> share_timeline(const VulkanDevice& device, VkSemaphore semaphore,
                                              const CudaContext& context);

}  // namespace tensorpass
