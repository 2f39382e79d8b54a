// The images, samplers and neural textures of a scene's materials on the device.
#pragma once

#include "render/gpu_scene.h"

namespace render {

class GpuTextures {
 public:
  // Where shaders find one map.
  struct Source {
    int32_t texture = -1;  // in descriptor()
    uint32_t neural = 0;   // Map::neural in scene.glsl
  };
  struct Sources {
    std::array<Source, kSlotCount> maps;
    VkDeviceAddress neural = 0;
    bool normals_lack_z = false;
  };

  // Blocks while it decodes and uploads.
  GpuTextures(const kit::Device& device, const Scene& scene, NeuralDecoding decoding);

  // For each of the scene's materials.
  const std::vector<Sources>& sources() const { return sources_; }
  const kit::Descriptor& descriptor() const { return descriptor_; }
  uint64_t bytes() const { return bytes_; }
  bool decodes_per_sample() const { return decoding_ == NeuralDecoding::PerSample && !neural_textures_.empty(); }
  // Whether the device lacks BC formats, and some were decoded for it.
  bool expanded_blocks() const { return expanded_blocks_; }

 private:
  struct Image {
    kit::GpuImage image;
    kit::Owned<VkImageView> alpha_view;  // of one channel that is read as alpha, under white
  };
  struct Neural {
    std::array<std::optional<Image>, kSlotCount> images;
    kit::Buffer buffer;
  };

  Sources add_material(const Scene& scene, const Material& material);
  const Neural& neural_texture(const Scene& scene, uint32_t index);
  const Image& plain_image(const Scene& scene, const Texture& texture, bool srgb);
  Image upload(const kit::Image& pixels, bool srgb);
  Image upload(const MipChain& chain, bool srgb);
  Image upload_alpha(const MipChain& chain);
  int32_t bind(const Image& image, const Sampler& sampler);

  const kit::Device& device_;
  NeuralDecoding decoding_;
  std::map<std::pair<uint32_t, bool>, Image> images_, chains_;  // by index, and whether it is read as sRGB
  std::map<uint32_t, Neural> neural_textures_;
  std::map<Sampler, kit::Owned<VkSampler>> samplers_;
  std::vector<Sources> sources_;
  kit::Descriptor descriptor_{VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER};
  uint64_t bytes_ = 0;
  bool expanded_blocks_ = false;
};

}  // namespace render
