// Chooses a memory type, allocates, binds and maps.
#include "gpu/vulkan/buffer.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace tensorpass {
namespace {

constexpr VkExternalMemoryHandleTypeFlags kHandleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

uint32_t choose_memory_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed, MemoryKind kind) {
  const bool host = kind == MemoryKind::Host;
  const VkMemoryPropertyFlags needed =
      host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
  const VkMemoryPropertyFlags liked = host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags wanted : {needed | liked, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if (((allowed >> type) & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  fail(ErrorCode::Unavailable, "the device has no memory type for a storage buffer");
}

}  // namespace

DeviceBuffer::DeviceBuffer(const VulkanDevice& device, uint64_t bytes, MemoryKind kind)
    : bytes_((std::max<uint64_t>(bytes, 1) + 255) / 256 * 256) {
  const VulkanFunctions& vk = device.vk();
  if (bytes_ > device.physical().max_allocation_bytes) {
    fail(ErrorCode::OutOfMemory, "a buffer of {} bytes is past the limit of {} on {}", bytes_,
         device.physical().max_allocation_bytes, device.physical().name());
  }
  const bool exported = kind == MemoryKind::Exported;
  const VkExternalMemoryBufferCreateInfo external{.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                  .handleTypes = kHandleType};
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = exported ? &external : nullptr,
                                .size = bytes_,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = {device.handle(), vk.vkCreateBuffer, vk.vkDestroyBuffer, info, "create a buffer"};

  VkMemoryRequirements requirements{};
  vk.vkGetBufferMemoryRequirements(device.handle(), handle(), &requirements);
  allocation_bytes_ = requirements.size;
  const VkMemoryDedicatedAllocateInfo dedicated{.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                                .buffer = handle()};
  const VkExportMemoryAllocateInfo exporting{
      .sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, .pNext = &dedicated, .handleTypes = kHandleType};
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .pNext = exported ? static_cast<const void*>(&exporting) : &dedicated,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .pNext = &flags,
      .allocationSize = allocation_bytes_,
      .memoryTypeIndex = choose_memory_type(device.physical().memory, requirements.memoryTypeBits, kind)};
  memory_ = {device.handle(), vk.vkAllocateMemory, vk.vkFreeMemory, allocation,
             fmt::format("allocate {} bytes", allocation_bytes_).c_str()};
  check_vulkan(vk.vkBindBufferMemory(device.handle(), handle(), memory(), 0), "bind a buffer's memory");

  const VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = handle()};
  address_ = vk.vkGetBufferDeviceAddress(device.handle(), &address);
  if (kind != MemoryKind::Host) return;
  void* mapped = nullptr;
  check_vulkan(vk.vkMapMemory(device.handle(), memory(), 0, VK_WHOLE_SIZE, 0, &mapped), "map a buffer");
  mapped_ = static_cast<std::byte*>(mapped);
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
