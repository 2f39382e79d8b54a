// The Vulkan plumbing that the passes share.
#pragma once

#include <string_view>

#include "kit/recorder.h"
#include "kit/resources.h"

namespace render {

inline float aspect_of(VkExtent2D extent) {
  return static_cast<float>(extent.width) / static_cast<float>(extent.height);
}

struct Descriptor {
  VkDescriptorType type{};
  VkDescriptorImageInfo image{};
  VkDescriptorBufferInfo buffer{};
};

Descriptor sampled(const kit::GpuImage& image, VkSampler sampler);
Descriptor storage(const kit::GpuImage& image);
Descriptor uniform(const kit::Buffer& buffer, VkDeviceSize byte_offset = 0, VkDeviceSize bytes = VK_WHOLE_SIZE);

// A default `info` gives the nearest texel.
kit::Owned<VkSampler> make_sampler(const kit::Device& device, VkSamplerCreateInfo info = {});

class Shader {
 public:
  Shader(const kit::Device& device, VkShaderStageFlagBits stage, std::string_view spirv);
  VkPipelineShaderStageCreateInfo stage() const;

 private:
  VkShaderStageFlagBits stage_;
  kit::Owned<VkShaderModule> module_;
};

// Alternatives for a pipeline's set 0, all of one form, and the pipeline layout that takes them.
class DescriptorSets {
 public:
  // A descriptor's binding is its position. Push constants go to the vertex stage.
  DescriptorSets(const kit::Device& device, const std::vector<std::vector<Descriptor>>& sets, uint32_t push_bytes = 0);

  VkPipelineLayout layout() const { return layout_.get(); }
  void bind(VkCommandBuffer commands, VkPipelineBindPoint point, size_t set) const;

 private:
  VkDescriptorSet allocate(const std::vector<Descriptor>& descriptors) const;

  const kit::Device& device_;
  kit::Owned<VkDescriptorSetLayout> set_layout_;
  kit::Owned<VkPipelineLayout> layout_;
  kit::Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;
};

// A compute shader of 8x8 groups that runs once for each pixel.
class PixelShader {
 public:
  PixelShader(const kit::Device& device, std::string_view spirv, const std::vector<Descriptor>& descriptors,
              VkExtent2D extent);

  // Ends with a barrier.
  void record(const kit::Recorder& recorder) const;

 private:
  const kit::Device& device_;
  VkExtent2D extent_;
  DescriptorSets descriptors_;
  kit::Owned<VkPipeline> pipeline_;
};

}  // namespace render
