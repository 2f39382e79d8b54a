// Makes compute pipelines, and binds descriptors.
#include "kit/compute.h"

#include <algorithm>

namespace kit {
namespace {

uint32_t count_of(const Descriptor& descriptor) {
  return std::max(static_cast<uint32_t>(descriptor.images.size()), 1U);
}

Owned<VkDescriptorSetLayout> make_set_layout(const Device& device, const Descriptors& descriptors) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (const Descriptor& descriptor : descriptors) {
    bindings.push_back(
        {static_cast<uint32_t>(bindings.size()), descriptor.type, count_of(descriptor), VK_SHADER_STAGE_ALL, nullptr});
  }
  const VkDescriptorSetLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                             .bindingCount = static_cast<uint32_t>(bindings.size()),
                                             .pBindings = bindings.data()};
  return {device.handle(), device.vk().vkCreateDescriptorSetLayout, device.vk().vkDestroyDescriptorSetLayout, info,
          "create a descriptor set layout"};
}

std::vector<VkDescriptorPoolSize> pool_sizes(const Descriptors& descriptors) {
  std::vector<VkDescriptorPoolSize> sizes;
  for (const Descriptor& descriptor : descriptors) sizes.push_back({descriptor.type, count_of(descriptor)});
  return sizes;
}

void write_set(const Device& device, VkDescriptorSet set, const Descriptors& descriptors) {
  std::vector<VkWriteDescriptorSet> writes;
  for (const Descriptor& descriptor : descriptors) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = static_cast<uint32_t>(writes.size()),
                      .descriptorCount = count_of(descriptor),
                      .descriptorType = descriptor.type,
                      .pImageInfo = descriptor.images.data(),
                      .pBufferInfo = &descriptor.buffer});
  }
  device.vk().vkUpdateDescriptorSets(device.handle(), static_cast<uint32_t>(writes.size()), writes.data(), 0, nullptr);
}

}  // namespace

Descriptor sampled(const GpuImage& image, VkSampler sampler) {
  return {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, {{sampler, image.view(), VK_IMAGE_LAYOUT_GENERAL}}};
}

Descriptor storage(const GpuImage& image) {
  return {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, {{VK_NULL_HANDLE, image.view(), VK_IMAGE_LAYOUT_GENERAL}}};
}

Descriptor storage(const Buffer& buffer) {
  return {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {}, {buffer.handle(), 0, VK_WHOLE_SIZE}};
}

Descriptor uniform(const Buffer& buffer) {
  return {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, {}, {buffer.handle(), 0, VK_WHOLE_SIZE}};
}

Owned<VkSampler> make_sampler(const Device& device, VkSamplerCreateInfo info) {
  info.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO;
  return {device.handle(), device.vk().vkCreateSampler, device.vk().vkDestroySampler, info, "create a sampler"};
}

Owned<VkSampler> make_sampler(const Device& device, VkFilter filter) {
  return make_sampler(device, {.magFilter = filter,
                               .minFilter = filter,
                               .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                               .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE});
}

DescriptorSet::DescriptorSet(const Device& device, const Descriptors& descriptors)
    : layout_(make_set_layout(device, descriptors)), pool_(make_descriptor_pool(device, 1, pool_sizes(descriptors))) {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = layout_.address()};
  check_vulkan(device.vk().vkAllocateDescriptorSets(device.handle(), &info, &set_), "allocate a descriptor set");
  write_set(device, set_, descriptors);
}

PipelineLayout::PipelineLayout(const Device& device, const Arguments& form)
    : device_(&device), set_layout_(make_set_layout(device, form.descriptors)) {
  std::vector sets{set_layout_.get()};
  if (form.shared != nullptr) sets.push_back(form.shared->layout());
  const VkPushConstantRange range{VK_SHADER_STAGE_ALL, 0, Push::kMaxBytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = static_cast<uint32_t>(sets.size()),
                                        .pSetLayouts = sets.data(),
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  layout_ = {device.handle(), device.vk().vkCreatePipelineLayout, device.vk().vkDestroyPipelineLayout, info,
             "create a pipeline layout"};
}

void PipelineLayout::bind(Recorder& recorder, VkPipelineBindPoint point, const Arguments& arguments) const {
  const VulkanFunctions& vk = device_->vk();
  const auto bind_set = [&](uint32_t index, VkDescriptorSet set) {
    vk.vkCmdBindDescriptorSets(recorder.commands(), point, handle(), index, 1, &set, 0, nullptr);
  };
  if (!arguments.descriptors.empty()) {
    VkDescriptorSet set = recorder.allocate_set(set_layout_.get(), pool_sizes(arguments.descriptors));
    write_set(*device_, set, arguments.descriptors);
    bind_set(0, set);
  }
  if (arguments.shared != nullptr) bind_set(1, arguments.shared->handle());
  const std::vector<std::byte>& push = arguments.push.bytes;
  if (push.empty()) return;
  vk.vkCmdPushConstants(recorder.commands(), handle(), VK_SHADER_STAGE_ALL, 0, static_cast<uint32_t>(push.size()),
                        push.data());
}

ShaderStage::ShaderStage(const Device& device, VkShaderStageFlagBits stage, std::string_view spirv,
                         std::vector<uint32_t> constants)
    : stage_(stage),
      module_(device.handle(), device.vk().vkCreateShaderModule, device.vk().vkDestroyShaderModule,
              VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = spirv.size(),
                                       .pCode = reinterpret_cast<const uint32_t*>(spirv.data())},
              "create a shader"),
      constants_(std::move(constants)) {
  constexpr uint32_t kBytes = sizeof(uint32_t);
  const auto count = static_cast<uint32_t>(constants_.size());
  for (uint32_t id = 0; id < count; ++id) entries_.push_back({id, id * kBytes, kBytes});
  specialization_ = {count, entries_.data(), size_t{count} * kBytes, constants_.data()};
}

VkPipelineShaderStageCreateInfo ShaderStage::info() const {
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
          .stage = stage_,
          .module = module_.get(),
          .pName = "main",
          .pSpecializationInfo = constants_.empty() ? nullptr : &specialization_};
}

void ComputeShader::compile(const Arguments& form) {
  layout_ = std::make_unique<PipelineLayout>(*device_, form);
  const ShaderStage stage(*device_, VK_SHADER_STAGE_COMPUTE_BIT, spirv_, constants_);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .stage = stage.info(), .layout = layout_->handle()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check_vulkan(device_->vk().vkCreateComputePipelines(device_->handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
               "create a compute pipeline");
  pipeline_ = {device_->handle(), pipeline, device_->vk().vkDestroyPipeline};
}

void ComputeShader::run(Recorder& recorder, const Arguments& arguments, Groups groups) {
  if (pipeline_.get() == VK_NULL_HANDLE) compile(arguments);
  device_->vk().vkCmdBindPipeline(recorder.commands(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  layout_->bind(recorder, VK_PIPELINE_BIND_POINT_COMPUTE, arguments);
  device_->vk().vkCmdDispatch(recorder.commands(), groups.x, groups.y, groups.z);
}

}  // namespace kit
