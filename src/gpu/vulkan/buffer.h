// A buffer with memory of its own. A pass has only a few, so there is no allocator.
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

// Its size is rounded up to a multiple of 256.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(const VulkanDevice& device, uint64_t bytes, MemoryKind kind);

  VkBuffer handle() const { return buffer_.get(); }
  VkDeviceMemory memory() const { return memory_.get(); }
  uint64_t allocation_bytes() const { return allocation_bytes_; }
  uint64_t bytes() const { return bytes_; }
  uint64_t address() const { return address_; }
  std::byte* mapped() const { return mapped_; }

 private:
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  uint64_t bytes_ = 0, allocation_bytes_ = 0, address_ = 0;
  std::byte* mapped_ = nullptr;
};

// Fills `buffer` with copies of `bytes`, the last of which may be cut short, and waits.
void fill_buffer(const VulkanDevice& device, const DeviceBuffer& buffer, std::span<const uint8_t> bytes);

}  // namespace tensorpass
