// Sorts Vulkan's formats by the numbers that they hold.
#include "gpu/vulkan/formats.h"

#include <algorithm>
#include <array>

namespace tensorpass {
namespace {

// Each is followed, in the enumeration, by its SINT twin.
constexpr std::array kUnsignedColours{VK_FORMAT_R8_UINT,
                                      VK_FORMAT_R8G8_UINT,
                                      VK_FORMAT_R8G8B8_UINT,
                                      VK_FORMAT_B8G8R8_UINT,
                                      VK_FORMAT_R8G8B8A8_UINT,
                                      VK_FORMAT_B8G8R8A8_UINT,
                                      VK_FORMAT_R16_UINT,
                                      VK_FORMAT_R16G16_UINT,
                                      VK_FORMAT_R16G16B16_UINT,
                                      VK_FORMAT_R16G16B16A16_UINT,
                                      VK_FORMAT_R32_UINT,
                                      VK_FORMAT_R32G32_UINT,
                                      VK_FORMAT_R32G32B32_UINT,
                                      VK_FORMAT_R32G32B32A32_UINT,
                                      VK_FORMAT_A8B8G8R8_UINT_PACK32,
                                      VK_FORMAT_A2R10G10B10_UINT_PACK32,
                                      VK_FORMAT_A2B10G10R10_UINT_PACK32};

// These are what the single planes of Y'CbCr images are viewed as.
constexpr std::array kPlaneFormats{VK_FORMAT_R10X6_UNORM_PACK16, VK_FORMAT_R10X6G10X6_UNORM_2PACK16,
                                   VK_FORMAT_R12X4_UNORM_PACK16, VK_FORMAT_R12X4G12X4_UNORM_2PACK16};

bool within(VkFormat format, VkFormat first, VkFormat last) { return format >= first && format <= last; }

bool needs_ycbcr_sampler(VkFormat format) {
  return (within(format, VK_FORMAT_G8B8G8R8_422_UNORM, VK_FORMAT_G16_B16_R16_3PLANE_444_UNORM) ||
          within(format, VK_FORMAT_G8_B8R8_2PLANE_444_UNORM, VK_FORMAT_G16_B16R16_2PLANE_444_UNORM)) &&
         std::ranges::count(kPlaneFormats, format) == 0;
}

}  // namespace

std::optional<Texels> texels_of(VkFormat format) {
  if (within(format, VK_FORMAT_R64_UINT, VK_FORMAT_R64G64B64A64_SFLOAT) || needs_ycbcr_sampler(format)) {
    return std::nullopt;
  }
  if (format == VK_FORMAT_S8_UINT) return Texels::Unsigned;
  for (const VkFormat colour : kUnsignedColours) {
    if (format == colour) return Texels::Unsigned;
    if (format == colour + 1) return Texels::Signed;
  }
  return Texels::Float;
}

bool can_bind(VkFormat format, Texels declared) {
  const bool has_stencil = within(format, VK_FORMAT_S8_UINT, VK_FORMAT_D32_SFLOAT_S8_UINT);
  return texels_of(format) == declared || (has_stencil && declared == Texels::Unsigned);
}

}  // namespace tensorpass
