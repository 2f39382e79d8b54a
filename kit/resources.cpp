// Allocates buffers and images through VMA, and copies between them and the host.
#include "kit/resources.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/half.h"
#include "kit/recorder.h"
#include "kit/vma.h"

namespace kit {
namespace {

using tensorpass::ErrorCode;
using tensorpass::fail;

bool has_stencil(VkFormat format) {
  return format >= VK_FORMAT_D16_UNORM_S8_UINT && format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
}

VkImageAspectFlags main_aspect(VkFormat format) {
  const bool depth = format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
  return depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

VkBufferImageCopy whole_level(const GpuImage& image, uint32_t level = 0) {
  return {
      .imageSubresource = {main_aspect(image.desc().format), level, 0, 1},
      .imageExtent = {std::max(image.extent().width >> level, 1U), std::max(image.extent().height >> level, 1U), 1}};
}

VkImageCreateInfo image_info(const Device& device, const ImageDesc& desc) {
  const uint32_t limit = device.properties().limits.maxImageDimension2D;
  const auto [width, height] = desc.extent;
  if (std::min(width, height) == 0 || std::max(width, height) > limit) {
    fail(ErrorCode::InvalidInput, "an image of {}x{} is not possible: each side must be 1 to {} on {}", width, height,
         limit, device.properties().deviceName);
  }
  return {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
          .imageType = VK_IMAGE_TYPE_2D,
          .format = desc.format,
          .extent = {width, height, 1},
          .mipLevels = desc.mip_levels,
          .arrayLayers = 1,
          .samples = VK_SAMPLE_COUNT_1_BIT,
          .usage = desc.usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
}

// What one allocation needs in order to hold any of the images.
VkMemoryRequirements joint_requirements(const Device& device, std::span<const ImageDesc> descs) {
  const VulkanFunctions& vk = device.vk();
  VkMemoryRequirements joint{.memoryTypeBits = UINT32_MAX};
  for (const ImageDesc& desc : descs) {
    const Owned<VkImage> probe(device.handle(), vk.vkCreateImage, vk.vkDestroyImage, image_info(device, desc),
                               "create an image");
    VkMemoryRequirements own{};
    vk.vkGetImageMemoryRequirements(device.handle(), probe.get(), &own);
    joint = {std::max(joint.size, own.size), std::max(joint.alignment, own.alignment),
             joint.memoryTypeBits & own.memoryTypeBits};
  }
  return joint;
}

Buffer staged(const Device& device, std::span<const std::byte> bytes) {
  Buffer staging(device, bytes.size(), 0, Memory::Upload);
  std::ranges::copy(bytes, staging.mapped().begin());
  return staging;
}

void copy_buffer(const Device& device, const Buffer& from, const Buffer& to) {
  if (from.bytes() == 0) return;
  const VkBufferCopy region{.size = from.bytes()};
  run_commands(device, [&](VkCommandBuffer commands) {
    device.vk().vkCmdCopyBuffer(commands, from.handle(), to.handle(), 1, &region);
  });
}

void store_channel(float value, std::byte* channel, size_t bytes) {
  if (bytes == 1) {
    *channel = static_cast<std::byte>(value > 0 ? std::lround(std::min(value, 1.0F) * 255) : 0);
  } else if (bytes == 2) {
    const uint16_t half = tensorpass::to_half(value);
    std::memcpy(channel, &half, sizeof half);
  } else {
    std::memcpy(channel, &value, sizeof value);
  }
}

float load_channel(const std::byte* channel, size_t bytes) {
  if (bytes == 1) return static_cast<float>(*channel) / 255;
  if (bytes == 2) {
    uint16_t half = 0;
    std::memcpy(&half, channel, sizeof half);
    return tensorpass::from_half(half);
  }
  float value = 0;
  std::memcpy(&value, channel, sizeof value);
  return value;
}

size_t texel_count(const GpuImage& image) { return size_t{image.extent().width} * image.extent().height; }

}  // namespace

Buffer::Buffer(const Device& device, VkDeviceSize bytes, VkBufferUsageFlags usage, Memory memory) : bytes_(bytes) {
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = std::max<VkDeviceSize>(bytes, 4),
                                .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                         VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  VmaAllocationCreateInfo request{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE};
  if (memory != Memory::Device) {
    request.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    request.requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    request.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT |
                    (memory == Memory::Upload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                              : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT);
  }
  VkBuffer buffer = VK_NULL_HANDLE;
  VmaAllocation allocation = nullptr;
  VmaAllocationInfo placed{};
  VmaAllocator allocator = device.allocator();
  check_vulkan(vmaCreateBufferWithAlignment(allocator, &info, &request, 16, &buffer, &allocation, &placed),
               "allocate a buffer");
  buffer_ = {buffer, [=](VkBuffer handle) { vmaDestroyBuffer(allocator, handle, allocation); }};
  mapped_ = static_cast<std::byte*>(placed.pMappedData);
  const VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
  address_ = device.vk().vkGetBufferDeviceAddress(device.handle(), &address);
}

GpuImage::GpuImage(const Device& device, const ImageDesc& desc) : desc_(desc) {
  const VkImageCreateInfo info = image_info(device, desc);
  const VmaAllocationCreateInfo request{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE};
  VkImage image = VK_NULL_HANDLE;
  VmaAllocation allocation = nullptr;
  VmaAllocator allocator = device.allocator();
  check_vulkan(vmaCreateImage(allocator, &info, &request, &image, &allocation, nullptr), "allocate an image");
  image_ = {image, [=](VkImage handle) { vmaDestroyImage(allocator, handle, allocation); }};
  make_view(device);
  const VkImageMemoryBarrier barrier = discard();
  run_commands(device, [&](VkCommandBuffer commands) {
    device.vk().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                     0, 0, nullptr, 0, nullptr, 1, &barrier);
  });
}

std::vector<GpuImage> GpuImage::aliased(const Device& device, std::span<const ImageDesc> descs) {
  std::vector<GpuImage> images;
  const VkMemoryRequirements needs = joint_requirements(device, descs);
  if (descs.size() < 2 || needs.memoryTypeBits == 0) {
    for (const ImageDesc& desc : descs) images.emplace_back(device, desc);
    return images;
  }
  const VmaAllocationCreateInfo request{.flags = VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT,
                                        .preferredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  VmaAllocator allocator = device.allocator();
  VmaAllocation allocation = nullptr;
  check_vulkan(vmaAllocateMemory(allocator, &needs, &request, &allocation, nullptr), "allocate an image");
  const std::shared_ptr<VmaAllocation_T> memory(allocation, [=](VmaAllocation own) { vmaFreeMemory(allocator, own); });
  for (const ImageDesc& desc : descs) {
    const VkImageCreateInfo info = image_info(device, desc);
    VkImage handle = VK_NULL_HANDLE;
    check_vulkan(vmaCreateAliasingImage(allocator, allocation, &info, &handle), "create an image");
    GpuImage& image = images.emplace_back();
    image.desc_ = desc;
    image.image_ = {handle, [allocator, memory](VkImage own) { vmaDestroyImage(allocator, own, nullptr); }};
    image.make_view(device);
  }
  return images;
}

void GpuImage::make_view(const Device& device) {
  const VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                   .image = handle(),
                                   .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                   .format = desc_.format,
                                   .subresourceRange = {main_aspect(desc_.format), 0, desc_.mip_levels, 0, 1}};
  view_ = {device.handle(), device.vk().vkCreateImageView, device.vk().vkDestroyImageView, info,
           "create an image view"};
}

VkImageMemoryBarrier GpuImage::discard() const {
  const VkImageAspectFlags stencil = has_stencil(desc_.format) ? VK_IMAGE_ASPECT_STENCIL_BIT : VK_IMAGE_ASPECT_NONE;
  return {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
          .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
          .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
          .newLayout = VK_IMAGE_LAYOUT_GENERAL,
          .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
          .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
          .image = handle(),
          .subresourceRange = {main_aspect(desc_.format) | stencil, 0, desc_.mip_levels, 0, 1}};
}

void record_update(const Device& device, VkCommandBuffer commands, const Buffer& to, std::span<const std::byte> bytes) {
  constexpr size_t kLargestUpdate = 65536;
  if (bytes.size() > to.bytes()) {
    fail(ErrorCode::InvalidArgument, "{} bytes do not fit a buffer of {}", bytes.size(), to.bytes());
  }
  for (size_t at = 0; at < bytes.size(); at += kLargestUpdate) {
    device.vk().vkCmdUpdateBuffer(commands, to.handle(), at, std::min(kLargestUpdate, bytes.size() - at), &bytes[at]);
  }
}

void record_copy(const Device& device, VkCommandBuffer commands, const Buffer& from, const GpuImage& to) {
  const VkBufferImageCopy region = whole_level(to);
  device.vk().vkCmdCopyBufferToImage(commands, from.handle(), to.handle(), VK_IMAGE_LAYOUT_GENERAL, 1, &region);
}

void record_copy(const Device& device, VkCommandBuffer commands, const GpuImage& from, const Buffer& to) {
  const VkBufferImageCopy region = whole_level(from);
  device.vk().vkCmdCopyImageToBuffer(commands, from.handle(), VK_IMAGE_LAYOUT_GENERAL, to.handle(), 1, &region);
}

void upload(const Device& device, const Buffer& buffer, std::span<const std::byte> bytes) {
  if (bytes.size() > buffer.bytes()) {
    fail(ErrorCode::InvalidArgument, "{} bytes do not fit a buffer of {}", bytes.size(), buffer.bytes());
  }
  copy_buffer(device, staged(device, bytes), buffer);
}

void upload(const Device& device, const GpuImage& image, std::span<const std::byte> texels, uint32_t level) {
  const Buffer staging = staged(device, texels);
  const VkBufferImageCopy region = whole_level(image, level);
  run_commands(device, [&](VkCommandBuffer commands) {
    device.vk().vkCmdCopyBufferToImage(commands, staging.handle(), image.handle(), VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  });
}

std::vector<std::byte> download(const Device& device, const Buffer& buffer) {
  const Buffer staging(device, buffer.bytes(), 0, Memory::Download);
  copy_buffer(device, buffer, staging);
  return {staging.mapped().begin(), staging.mapped().end()};
}

TexelFormat texel_format(VkFormat format) {
  switch (format) {
    case VK_FORMAT_R8_UNORM: return {1, 1};
    case VK_FORMAT_R8G8_UNORM: return {2, 1};
    case VK_FORMAT_R8G8B8A8_UNORM:
    case VK_FORMAT_R8G8B8A8_SRGB: return {4, 1};
    case VK_FORMAT_R16_SFLOAT: return {1, 2};
    case VK_FORMAT_R16G16_SFLOAT: return {2, 2};
    case VK_FORMAT_R16G16B16A16_SFLOAT: return {4, 2};
    case VK_FORMAT_D32_SFLOAT:
    case VK_FORMAT_R32_SFLOAT: return {1, 4};
    case VK_FORMAT_R32G32_SFLOAT: return {2, 4};
    case VK_FORMAT_R32G32B32A32_SFLOAT: return {4, 4};
    default: fail(ErrorCode::Unsupported, "VkFormat {} cannot be converted on the host", static_cast<int>(format));
  }
}

void upload_rgba(const Device& device, const GpuImage& image, std::span<const float> rgba) {
  const size_t texels = texel_count(image);
  if (rgba.size() != texels * 4) {
    fail(ErrorCode::InvalidArgument, "{} floats are not the RGBA of {} texels", rgba.size(), texels);
  }
  if (image.desc().format == VK_FORMAT_R32G32B32A32_SFLOAT) return upload(device, image, std::as_bytes(rgba));
  const auto [channels, channel_bytes] = texel_format(image.desc().format);
  std::vector<std::byte> packed(texels * channels * channel_bytes);
  for (size_t texel = 0; texel < texels; ++texel) {
    for (size_t channel = 0; channel < channels; ++channel) {
      store_channel(rgba[texel * 4 + channel], &packed[(texel * channels + channel) * channel_bytes], channel_bytes);
    }
  }
  upload(device, image, packed);
}

std::vector<float> download_rgba(const Device& device, const GpuImage& image) {
  const auto [channels, channel_bytes] = texel_format(image.desc().format);
  const size_t texels = texel_count(image);
  const Buffer staging(device, texels * channels * channel_bytes, 0, Memory::Download);
  run_commands(device, [&](VkCommandBuffer commands) { record_copy(device, commands, image, staging); });
  const std::byte* packed = staging.mapped().data();
  std::vector<float> rgba(texels * 4);
  for (size_t texel = 0; texel < texels; ++texel) {
    rgba[texel * 4 + 3] = 1;
    for (size_t channel = 0; channel < channels; ++channel) {
      rgba[texel * 4 + channel] = load_channel(&packed[(texel * channels + channel) * channel_bytes], channel_bytes);
    }
  }
  return rgba;
}

}  // namespace kit
