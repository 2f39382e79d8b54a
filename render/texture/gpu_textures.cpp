// Uploads each image once, in the form that the scene has it, and gives materials their places in the shaders' array.
#include "render/texture/gpu_textures.h"

#include <algorithm>

#include "render/scene/mip_chain.h"
#include "render/texture/neural_buffer.h"
#include "render/texture/neural_decode.h"

namespace render {
namespace {

bool holds_srgb(size_t slot) { return slot <= kEmissiveMap; }

VkFormat vulkan_format(TexelCoding coding, bool srgb) {
  switch (coding) {
    case TexelCoding::Bc1: return srgb ? VK_FORMAT_BC1_RGBA_SRGB_BLOCK : VK_FORMAT_BC1_RGBA_UNORM_BLOCK;
    case TexelCoding::Bc3: return srgb ? VK_FORMAT_BC3_SRGB_BLOCK : VK_FORMAT_BC3_UNORM_BLOCK;
    case TexelCoding::Bc4: return VK_FORMAT_BC4_UNORM_BLOCK;
    case TexelCoding::Bc5: return VK_FORMAT_BC5_UNORM_BLOCK;
    case TexelCoding::Bc7: return srgb ? VK_FORMAT_BC7_SRGB_BLOCK : VK_FORMAT_BC7_UNORM_BLOCK;
    default: return srgb ? VK_FORMAT_R8G8B8A8_SRGB : VK_FORMAT_R8G8B8A8_UNORM;
  }
}

kit::GpuImage make_sampled_image(const kit::Device& device, VkExtent2D extent, VkFormat format, size_t levels) {
  const uint32_t limit = device.properties().limits.maxImageDimension2D;
  if (std::max(extent.width, extent.height) > limit) {
    kit::refuse("a texture of {}x{} is past this device's limit of {}", extent.width, extent.height, limit);
  }
  return {device, {extent, format, VK_IMAGE_USAGE_SAMPLED_BIT, static_cast<uint32_t>(levels)}};
}

void make_mipmaps(const kit::Device& device, const kit::GpuImage& image) {
  const auto far_corner = [&](uint32_t level) {
    const auto side = [&](uint32_t full) { return static_cast<int32_t>(std::max(full >> level, 1U)); };
    return VkOffset3D{side(image.extent().width), side(image.extent().height), 1};
  };
  kit::Recorder recorder(device);
  VkCommandBuffer commands = recorder.begin();
  for (uint32_t level = 1; level < image.desc().mip_levels; ++level) {
    const VkImageBlit blit{{VK_IMAGE_ASPECT_COLOR_BIT, level - 1, 0, 1},
                           {{}, far_corner(level - 1)},
                           {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
                           {{}, far_corner(level)}};
    device.vk().vkCmdBlitImage(commands, image.handle(), VK_IMAGE_LAYOUT_GENERAL, image.handle(),
                               VK_IMAGE_LAYOUT_GENERAL, 1, &blit, VK_FILTER_LINEAR);
    recorder.barrier();
  }
  recorder.submit();
  recorder.wait();
}

VkSamplerCreateInfo sampler_info(const Sampler& sampler) {
  const auto filter = [](Filter kind) { return kind == Filter::Linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST; };
  const auto address = [](Wrap wrap) {
    if (wrap == Wrap::Clamp) return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    return wrap == Wrap::Mirror ? VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT : VK_SAMPLER_ADDRESS_MODE_REPEAT;
  };
  return {
      .magFilter = filter(sampler.magnify),
      .minFilter = filter(sampler.minify),
      .mipmapMode = sampler.mipmap == Filter::Linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
      .addressModeU = address(sampler.wrap_u),
      .addressModeV = address(sampler.wrap_v),
      .maxLod = sampler.mipmap ? VK_LOD_CLAMP_NONE : 0.25F};  // above 0, so that minFilter still applies
}

}  // namespace

GpuTextures::GpuTextures(const kit::Device& device, const Scene& scene, NeuralDecoding decoding)
    : device_(device), decoding_(decoding) {
  for (const Material& material : scene.materials) sources_.push_back(add_material(scene, material));
  if (descriptor_.images.empty()) {  // an array cannot be empty
    bind(images_[{}] = upload(kit::make_image(1, 1, 4, kit::SampleType::U8), false), {});
  }
  constexpr uint32_t kOtherTextures = 32;
  const VkPhysicalDeviceLimits& limits = device_.properties().limits;
  const uint32_t limit =
      std::min(limits.maxPerStageDescriptorSamplers, limits.maxPerStageDescriptorSampledImages) - kOtherTextures;
  if (descriptor_.images.size() > limit) {
    kit::refuse("the scene has {} textures, and this device can bind {}", descriptor_.images.size(), limit);
  }
}

GpuTextures::Sources GpuTextures::add_material(const Scene& scene, const Material& material) {
  Sources sources;
  for (size_t slot = 0; slot < kSlotCount; ++slot) {
    const std::optional<Texture>& map = material.textures[slot];
    if (!map) continue;
    Source& source = sources.maps[slot];
    if (!material.neural || !scene.neural_textures.at(*material.neural).maps[slot]) {
      source.texture = bind(plain_image(scene, *map, holds_srgb(slot)), map->sampler);
      sources.normals_lack_z |=
          slot == kNormalMap && map->chain && scene.chains[*map->chain].coding == TexelCoding::Bc5;
      continue;
    }
    const Neural& neural = neural_texture(scene, *material.neural);
    if (neural.images[slot]) source.texture = bind(*neural.images[slot], map->sampler);
    if (decoding_ == NeuralDecoding::PerSample) source.neural = neural_sampling(map->sampler);
    sources.neural = neural.buffer.address();
  }
  return sources;
}

// Alpha is always decoded now, because shadow maps and rays test it many times for each pixel.
const GpuTextures::Neural& GpuTextures::neural_texture(const Scene& scene, uint32_t index) {
  const auto [entry, is_new] = neural_textures_.try_emplace(index);
  Neural& neural = entry->second;
  if (!is_new) return neural;
  const NeuralTexture& texture = scene.neural_textures[index];
  if (decoding_ == NeuralDecoding::OnLoad) {
    const std::array<MipChain, kSlotCount> maps = decode_neural_texture(device_, texture);
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (texture.maps[slot]) neural.images[slot] = upload(maps[slot], holds_srgb(slot));
    }
    return neural;
  }
  neural.buffer = upload_neural_texture(device_, texture);
  bytes_ += neural.buffer.bytes();
  if (texture.alpha && texture.maps[kBaseColorMap]) {
    neural.images[kBaseColorMap] = upload_alpha(decode_neural_texture(device_, texture)[kBaseColorMap]);
  }
  return neural;
}

const GpuTextures::Image& GpuTextures::plain_image(const Scene& scene, const Texture& texture, bool srgb) {
  const auto [entry, is_new] =
      (texture.chain ? chains_ : images_).try_emplace({texture.chain.value_or(texture.image), srgb});
  if (is_new) {
    entry->second =
        texture.chain ? upload(scene.chains.at(*texture.chain), srgb) : upload(scene.images.at(texture.image), srgb);
  }
  return entry->second;
}

GpuTextures::Image GpuTextures::upload(const kit::Image& pixels, bool srgb) {
  const uint32_t levels = level_count(pixels.width, pixels.height);
  kit::GpuImage image =
      make_sampled_image(device_, {pixels.width, pixels.height}, vulkan_format(TexelCoding::Rgba8, srgb), levels);
  kit::upload(device_, image, kit::convert(pixels, 4, kit::SampleType::U8).data);
  make_mipmaps(device_, image);
  for (size_t level = 0; level < levels; ++level) {
    bytes_ += coded_bytes(TexelCoding::Rgba8, level_side(pixels.width, level), level_side(pixels.height, level));
  }
  return {std::move(image)};
}

GpuTextures::Image GpuTextures::upload(const MipChain& chain, bool srgb) {
  const bool expand = chain.coding != TexelCoding::Rgba8 && device_.features().textureCompressionBC == VK_FALSE;
  expanded_blocks_ |= expand;
  kit::GpuImage image =
      make_sampled_image(device_, {chain.width, chain.height},
                         vulkan_format(expand ? TexelCoding::Rgba8 : chain.coding, srgb), chain.levels.size());
  for (uint32_t level = 0; level < chain.levels.size(); ++level) {
    const kit::Bytes expanded = expand ? decode_level(chain, level).data : kit::Bytes();
    const kit::Bytes& texels = expand ? expanded : chain.levels[level];
    kit::upload(device_, image, texels, level);
    bytes_ += texels.size();
  }
  return {std::move(image)};
}

GpuTextures::Image GpuTextures::upload_alpha(const MipChain& chain) {
  const auto levels = static_cast<uint32_t>(chain.levels.size());
  kit::GpuImage image = make_sampled_image(device_, {chain.width, chain.height}, VK_FORMAT_R8_UNORM, levels);
  for (uint32_t level = 0; level < levels; ++level) {
    kit::Bytes alpha(chain.levels[level].size() / 4);
    for (size_t texel = 0; texel < alpha.size(); ++texel) alpha[texel] = chain.levels[level][4 * texel + 3];
    kit::upload(device_, image, alpha, level);
    bytes_ += alpha.size();
  }
  const VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                   .image = image.handle(),
                                   .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                   .format = VK_FORMAT_R8_UNORM,
                                   .components = {VK_COMPONENT_SWIZZLE_ONE, VK_COMPONENT_SWIZZLE_ONE,
                                                  VK_COMPONENT_SWIZZLE_ONE, VK_COMPONENT_SWIZZLE_R},
                                   .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, 0, 1}};
  const kit::VulkanFunctions& vk = device_.vk();
  return {std::move(image),
          {device_.handle(), vk.vkCreateImageView, vk.vkDestroyImageView, info, "create an image view"}};
}

int32_t GpuTextures::bind(const Image& image, const Sampler& sampler) {
  const auto [made, is_new] = samplers_.try_emplace(sampler);
  if (is_new) made->second = kit::make_sampler(device_, sampler_info(sampler));
  VkDescriptorImageInfo wanted = kit::sampled(image.image, made->second.get()).images[0];
  if (image.alpha_view.get() != VK_NULL_HANDLE) wanted.imageView = image.alpha_view.get();
  std::vector<VkDescriptorImageInfo>& bound = descriptor_.images;
  const auto is_wanted = [&](const VkDescriptorImageInfo& each) {
    return each.imageView == wanted.imageView && each.sampler == wanted.sampler;
  };
  const auto index = std::ranges::find_if(bound, is_wanted) - bound.begin();
  if (index == std::ssize(bound)) bound.push_back(wanted);
  return static_cast<int32_t>(index);
}

}  // namespace render
