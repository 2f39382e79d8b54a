// Compute shaders, and the descriptors that they and other pipelines take.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kit/recorder.h"
#include "kit/resources.h"

namespace kit {

// One binding. In a list of descriptors, a binding's number is its position.
struct Descriptor {
  VkDescriptorType type{};
  std::vector<VkDescriptorImageInfo> images;  // several make an array
  VkDescriptorBufferInfo buffer{};
};
using Descriptors = std::vector<Descriptor>;

Descriptor sampled(const GpuImage& image, VkSampler sampler);
Descriptor storage(const GpuImage& image);
Descriptor storage(const Buffer& buffer);
Descriptor uniform(const Buffer& buffer);

Owned<VkSampler> make_sampler(const Device& device, VkSamplerCreateInfo info);
// Clamps to the edge, and reads level 0.
Owned<VkSampler> make_sampler(const Device& device, VkFilter filter);

// Descriptors that are written once and that many pipelines share, as their set 1.
class DescriptorSet {
 public:
  DescriptorSet() = default;
  DescriptorSet(const Device& device, const Descriptors& descriptors);

  VkDescriptorSetLayout layout() const { return layout_.get(); }
  VkDescriptorSet handle() const { return set_; }

 private:
  Owned<VkDescriptorSetLayout> layout_;
  Owned<VkDescriptorPool> pool_;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
};

// A copy of a value of up to 128 bytes, for a shader's push_constant block.
struct Push {
  static constexpr uint32_t kMaxBytes = 128;

  Push() = default;
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && sizeof(T) <= kMaxBytes && sizeof(T) % 4 == 0)
  Push(const T& value)  // NOLINT(google-explicit-constructor)
      : bytes(reinterpret_cast<const std::byte*>(&value), reinterpret_cast<const std::byte*>(&value + 1)) {}

  std::vector<std::byte> bytes;
};

// What a pipeline is given for one dispatch or run of draws.
struct Arguments {
  Descriptors descriptors;  // set 0
  Push push;
  const DescriptorSet* shared = nullptr;  // set 1
};

// The layout for arguments of one form: the same types and counts of descriptors, visible to every stage.
class PipelineLayout {
 public:
  PipelineLayout(const Device& device, const Arguments& form);

  VkPipelineLayout handle() const { return layout_.get(); }
  void bind(Recorder& recorder, VkPipelineBindPoint point, const Arguments& arguments) const;

 private:
  const Device* device_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
};

class ShaderStage {
 public:
  // `constants` are the values of specialisation constants 0, 1, 2...
  ShaderStage(const Device& device, VkShaderStageFlagBits stage, std::string_view spirv,
              std::vector<uint32_t> constants = {});
  ShaderStage(const ShaderStage&) = delete;
  ShaderStage& operator=(const ShaderStage&) = delete;
  ~ShaderStage() = default;

  // Points into this object.
  VkPipelineShaderStageCreateInfo info() const;

 private:
  VkShaderStageFlagBits stage_;
  Owned<VkShaderModule> module_;
  std::vector<uint32_t> constants_;
  std::vector<VkSpecializationMapEntry> entries_;
  VkSpecializationInfo specialization_{};
};

struct Groups {
  uint32_t x = 1, y = 1, z = 1;
};

// Enough square groups to cover an image.
constexpr Groups groups_for(VkExtent2D extent, uint32_t side = 8) {
  return {(extent.width + side - 1) / side, (extent.height + side - 1) / side};
}

// Compiled at its first run, whose arguments set the form of all later ones.
class ComputeShader {
 public:
  // `spirv` must outlive the shader, as what tp_shaders embeds does.
  ComputeShader(const Device& device, std::string_view spirv, std::vector<uint32_t> constants = {})
      : device_(&device), spirv_(spirv), constants_(std::move(constants)) {}

  // Ahead of the first run, on any thread.
  void compile(const Arguments& form);
  // Records no barrier.
  void run(Recorder& recorder, const Arguments& arguments, Groups groups);

 private:
  const Device* device_;
  std::string_view spirv_;
  std::vector<uint32_t> constants_;
  std::unique_ptr<PipelineLayout> layout_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace kit
