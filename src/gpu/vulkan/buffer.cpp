// Chooses a memory type, allocates, binds and maps.
#include "gpu/vulkan/buffer.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "gpu/vulkan/external_handles.h"

namespace tensorpass {
namespace {

constexpr uint64_t kAlignment = 256;

MemoryRequest request_for(const VulkanDevice& device, VkBuffer buffer, MemoryKind kind) {
  MemoryRequest request{.buffer = buffer, .preferred_flags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  device.vk().vkGetBufferMemoryRequirements(device.handle(), buffer, &request.requirements);
  request.requirements.alignment = std::max(request.requirements.alignment, kAlignment);
  if (kind == MemoryKind::Host) {
    request.required_flags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    request.preferred_flags = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  }
  return request;
}

bool needs_mapping(const MemoryRequest& request) {
  return (request.required_flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0;
}

uint32_t choose_memory_type(const VkPhysicalDeviceMemoryProperties& memory, const MemoryRequest& request) {
  for (const VkMemoryPropertyFlags wanted :
       {request.required_flags | request.preferred_flags, request.required_flags}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const bool allowed = ((request.requirements.memoryTypeBits >> type) & 1U) != 0;
      if (allowed && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  fail(ErrorCode::Unavailable, "the device has no memory type for a storage buffer");
}

}  // namespace

DeviceBuffer::DeviceBuffer(const VulkanDevice& device, uint64_t bytes, MemoryKind kind)
    : bytes_((std::max<uint64_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment) {
  const VulkanFunctions& vk = device.vk();
  if (bytes_ > device.physical().max_allocation_bytes) {
    fail(ErrorCode::OutOfMemory, "a buffer of {} bytes is past the limit of {} on {}", bytes_,
         device.physical().max_allocation_bytes, device.physical().name());
  }
  const bool exported = kind == MemoryKind::Exported;
  const VkExternalMemoryBufferCreateInfo external{.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                  .handleTypes = kMemoryHandleType};
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = exported ? &external : nullptr,
                                .size = bytes_,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = {device.handle(), vk.vkCreateBuffer, vk.vkDestroyBuffer, info, "create a buffer"};
  const MemoryRequest request = request_for(device, handle(), kind);
  if (device.allocators().device_memory && !exported) {
    allocate_from_host(device, request);
  } else {
    allocate_dedicated(device, request, exported);
  }
  const VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = handle()};
  address_ = vk.vkGetBufferDeviceAddress(device.handle(), &address);
}

// The old buffer goes before its memory.
DeviceBuffer& DeviceBuffer::operator=(DeviceBuffer&& other) noexcept {
  buffer_ = std::move(other.buffer_);
  memory_ = std::move(other.memory_);
  hosts_memory_ = std::move(other.hosts_memory_);
  bytes_ = other.bytes_;
  allocation_bytes_ = other.allocation_bytes_;
  address_ = other.address_;
  mapped_ = other.mapped_;
  return *this;
}

void DeviceBuffer::allocate_dedicated(const VulkanDevice& device, const MemoryRequest& request, bool exported) {
  const VulkanFunctions& vk = device.vk();
  allocation_bytes_ = request.requirements.size;
  const VkMemoryDedicatedAllocateInfo dedicated{.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                                .buffer = handle()};
  const VkExportMemoryAllocateInfo exporting{
      .sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, .pNext = &dedicated, .handleTypes = kMemoryHandleType};
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .pNext = exported ? static_cast<const void*>(&exporting) : &dedicated,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .pNext = &flags,
                                        .allocationSize = allocation_bytes_,
                                        .memoryTypeIndex = choose_memory_type(device.physical().memory, request)};
  memory_ = {device.handle(), vk.vkAllocateMemory, vk.vkFreeMemory, allocation,
             fmt::format("allocate {} bytes", allocation_bytes_).c_str()};
  check_vulkan(vk.vkBindBufferMemory(device.handle(), handle(), memory(), 0), "bind a buffer's memory");
  if (!needs_mapping(request)) return;
  void* mapped = nullptr;
  check_vulkan(vk.vkMapMemory(device.handle(), memory(), 0, VK_WHOLE_SIZE, 0, &mapped), "map a buffer");
  mapped_ = static_cast<std::byte*>(mapped);
}

void DeviceBuffer::allocate_from_host(const VulkanDevice& device, const MemoryRequest& request) {
  BoundMemory bound = device.allocators().device_memory(request);
  hosts_memory_ = std::move(bound.owner);
  if (!needs_mapping(request)) return;
  if (bound.mapped == nullptr) {
    fail(ErrorCode::InvalidArgument, "the allocator was asked for HOST_VISIBLE memory, and did not set `*mapped`");
  }
  mapped_ = static_cast<std::byte*>(bound.mapped);
}

void fill_buffer(const VulkanDevice& device, const DeviceBuffer& buffer, std::span<const uint8_t> bytes) {
  if (bytes.empty()) return;
  const DeviceBuffer staging(device, bytes.size(), MemoryKind::Host);
  std::memset(staging.mapped(), 0, staging.bytes());
  std::memcpy(staging.mapped(), bytes.data(), bytes.size());
  device.run([&](VkCommandBuffer commands) {
    for (uint64_t offset = 0; offset < buffer.bytes(); offset += staging.bytes()) {
      const VkBufferCopy region{.dstOffset = offset, .size = std::min(staging.bytes(), buffer.bytes() - offset)};
      device.vk().vkCmdCopyBuffer(commands, staging.handle(), buffer.handle(), 1, &region);
    }
  });
}

}  // namespace tensorpass
