// Buffers and images on a kit::Device, and blocking copies between them and the host.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kit/device.h"

namespace kit {

enum class Memory : uint8_t { Device, Upload, Download };

class Buffer {
 public:
  Buffer() = default;
  // Transfer, storage and device-address usage are always added.
  // Upload and Download memory is mapped and coherent.
  Buffer(const Device& device, VkDeviceSize bytes, VkBufferUsageFlags usage = 0, Memory memory = Memory::Device);

  VkBuffer handle() const { return buffer_.get(); }
  VkDeviceAddress address() const { return address_; }
  VkDeviceSize bytes() const { return bytes_; }
  std::span<std::byte> mapped() const { return {mapped_, mapped_ != nullptr ? bytes_ : 0}; }

 private:
  std::shared_ptr<VkBuffer_T> buffer_;
  VkDeviceAddress address_ = 0;
  VkDeviceSize bytes_ = 0;
  std::byte* mapped_ = nullptr;
};

struct ImageDesc {
  VkExtent2D extent{};
  VkFormat format = VK_FORMAT_R16G16B16A16_SFLOAT;
  VkImageUsageFlags usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT;  // transfer is always added
  uint32_t mip_levels = 1;
};

// A 2D image that is in VK_IMAGE_LAYOUT_GENERAL from the start, and stays there.
class GpuImage {
 public:
  GpuImage() = default;
  GpuImage(const Device& device, const ImageDesc& desc);
  // Images that share their memory where the device allows it. Each needs a discard() when it takes its turn.
  static std::vector<GpuImage> aliased(const Device& device, std::span<const ImageDesc> descs);

  VkImage handle() const { return image_.get(); }
  // Of all levels; of the depth alone, for a depth format.
  VkImageView view() const { return view_.get(); }
  const ImageDesc& desc() const { return desc_; }
  VkExtent2D extent() const { return desc_.extent; }
  tp::Binding binding(const char* port = nullptr) const {
    return {.name = port, .view = view(), .extent = extent(), .format = desc_.format, .image = handle()};
  }
  // A barrier that forgets the contents, and leaves the image in the general layout.
  VkImageMemoryBarrier discard() const;

 private:
  void make_view(const Device& device);

  ImageDesc desc_;
  std::shared_ptr<VkImage_T> image_;
  Owned<VkImageView> view_;
};

// Copies of level 0, whose texels are packed tightly in the buffer. They record no barrier.
void record_copy(const Device& device, VkCommandBuffer commands, const Buffer& from, const GpuImage& to);
void record_copy(const Device& device, VkCommandBuffer commands, const GpuImage& from, const Buffer& to);

// Puts a copy of `bytes`, a multiple of 4, in the command buffer, bound for the buffer's start. Records no barrier.
void record_update(const Device& device, VkCommandBuffer commands, const Buffer& to, std::span<const std::byte> bytes);

// These wait for the copy, which sees all work submitted before it.
void upload(const Device& device, const Buffer& buffer, std::span<const std::byte> bytes);
void upload(const Device& device, const GpuImage& image, std::span<const std::byte> texels, uint32_t level = 0);
std::vector<std::byte> download(const Device& device, const Buffer& buffer);

template <typename T>
Buffer make_buffer(const Device& device, const std::vector<T>& items, VkBufferUsageFlags usage = 0) {
  Buffer buffer(device, items.size() * sizeof(T), usage);
  upload(device, buffer, std::as_bytes(std::span(items)));
  return buffer;
}

// A channel of 1 byte is UNORM, of 2 a half and of 4 a float.
struct TexelFormat {
  size_t channels = 0, channel_bytes = 0;
};

// Of the formats that upload_rgba takes.
TexelFormat texel_format(VkFormat format);

// Level 0 as rows of RGBA floats, for formats of 8-bit UNORM or sRGB (left encoded), half or float channels, and
// D32_SFLOAT. A channel that the format lacks reads as 0, or 1 for alpha. Other formats fail with Unsupported.
void upload_rgba(const Device& device, const GpuImage& image, std::span<const float> rgba);
std::vector<float> download_rgba(const Device& device, const GpuImage& image);

}  // namespace kit
