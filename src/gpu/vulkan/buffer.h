// A buffer, with memory from the host's allocator or else of its own: a pass has only a few.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gpu/vulkan/device.h"

namespace tensorpass {

enum class MemoryKind : uint8_t {
  Device,
  Exported,  // a dedicated allocation that CUDA can import
  Host,      // mapped and coherent
};

// Its size is rounded up to a multiple of 256, and its address is one.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(const VulkanDevice& device, uint64_t bytes, MemoryKind kind);
  DeviceBuffer(DeviceBuffer&&) noexcept = default;
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept;
  ~DeviceBuffer() = default;

  VkBuffer handle() const { return buffer_.get(); }
  // These two are for an Exported buffer.
  VkDeviceMemory memory() const { return memory_.get(); }
  uint64_t allocation_bytes() const { return allocation_bytes_; }

  uint64_t bytes() const { return bytes_; }
  uint64_t address() const { return address_; }
  std::byte* mapped() const { return mapped_; }

 private:
  void allocate_dedicated(const VulkanDevice& device, const MemoryRequest& request, bool exported);
  void allocate_from_host(const VulkanDevice& device, const MemoryRequest& request);

  // One of these two, which outlives the buffer.
  Owned<VkDeviceMemory> memory_;
  std::shared_ptr<void> hosts_memory_;
  Owned<VkBuffer> buffer_;
  uint64_t bytes_ = 0, allocation_bytes_ = 0, address_ = 0;
  std::byte* mapped_ = nullptr;
};

// Fills `buffer` with copies of `bytes`, the last of which may be cut short, and waits.
void fill_buffer(const VulkanDevice& device, const DeviceBuffer& buffer, std::span<const uint8_t> bytes);

}  // namespace tensorpass
