// The Vulkan plumbing that the passes share.
#include "render/passes/pipeline.h"

namespace render {

Descriptor sampled(const kit::GpuImage& image, VkSampler sampler) {
  return {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .image = {sampler, image.view(), VK_IMAGE_LAYOUT_GENERAL}};
}

Descriptor storage(const kit::GpuImage& image) {
  return {.type = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, .image = {VK_NULL_HANDLE, image.view(), VK_IMAGE_LAYOUT_GENERAL}};
}

Descriptor uniform(const kit::Buffer& buffer, VkDeviceSize byte_offset, VkDeviceSize bytes) {
  return {.type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, .buffer = {buffer.handle(), byte_offset, bytes}};
}

kit::Owned<VkSampler> make_sampler(const kit::Device& device, VkSamplerCreateInfo info) {
  info.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO;
  return {device.handle(), device.vk().vkCreateSampler, device.vk().vkDestroySampler, info, "create a sampler"};
}

Shader::Shader(const kit::Device& device, VkShaderStageFlagBits stage, std::string_view spirv)
    : stage_(stage),
      module_(device.handle(), device.vk().vkCreateShaderModule, device.vk().vkDestroyShaderModule,
              VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = spirv.size(),
                                       .pCode = reinterpret_cast<const uint32_t*>(spirv.data())},
              "create a shader") {}

VkPipelineShaderStageCreateInfo Shader::stage() const {
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
          .stage = stage_,
          .module = module_.get(),
          .pName = "main"};
}

DescriptorSets::DescriptorSets(const kit::Device& device, const std::vector<std::vector<Descriptor>>& sets,
                               uint32_t push_bytes)
    : device_(device) {
  const kit::VulkanFunctions& vk = device.vk();
  const auto set_count = static_cast<uint32_t>(sets.size());
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  std::vector<VkDescriptorPoolSize> sizes;
  for (const Descriptor& descriptor : sets.at(0)) {
    bindings.push_back({static_cast<uint32_t>(bindings.size()), descriptor.type, 1, VK_SHADER_STAGE_ALL, nullptr});
    sizes.push_back({descriptor.type, set_count});
  }
  const auto binding_count = static_cast<uint32_t>(bindings.size());
  const VkDescriptorSetLayoutCreateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = binding_count,
                                                 .pBindings = bindings.data()};
  set_layout_ = {device.handle(), vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout, set_info,
                 "create a descriptor set layout"};

  const VkPushConstantRange push_range{VK_SHADER_STAGE_VERTEX_BIT, 0, push_bytes};
  const VkPipelineLayoutCreateInfo layout_info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1,
                                               .pSetLayouts = set_layout_.address(),
                                               .pushConstantRangeCount = push_bytes != 0 ? 1U : 0U,
                                               .pPushConstantRanges = &push_range};
  layout_ = {device.handle(), vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout, layout_info,
             "create a pipeline layout"};

  const VkDescriptorPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = set_count,
                                             .poolSizeCount = binding_count,
                                             .pPoolSizes = sizes.data()};
  pool_ = {device.handle(), vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool, pool_info,
           "create a descriptor pool"};
  for (const std::vector<Descriptor>& descriptors : sets) sets_.push_back(allocate(descriptors));
}

VkDescriptorSet DescriptorSets::allocate(const std::vector<Descriptor>& descriptors) const {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = set_layout_.address()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  kit::check_vulkan(device_.vk().vkAllocateDescriptorSets(device_.handle(), &info, &set), "allocate a descriptor set");
  for (uint32_t binding = 0; binding < descriptors.size(); ++binding) {
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = binding,
                                     .descriptorCount = 1,
                                     .descriptorType = descriptors[binding].type,
                                     .pImageInfo = &descriptors[binding].image,
                                     .pBufferInfo = &descriptors[binding].buffer};
    device_.vk().vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
  }
  return set;
}

void DescriptorSets::bind(VkCommandBuffer commands, VkPipelineBindPoint point, size_t set) const {
  device_.vk().vkCmdBindDescriptorSets(commands, point, layout(), 0, 1, &sets_.at(set), 0, nullptr);
}

PixelShader::PixelShader(const kit::Device& device, std::string_view spirv, const std::vector<Descriptor>& descriptors,
                         VkExtent2D extent)
    : device_(device), extent_(extent), descriptors_(device, {descriptors}) {
  const Shader shader(device, VK_SHADER_STAGE_COMPUTE_BIT, spirv);
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = shader.stage(),
                                         .layout = descriptors_.layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  kit::check_vulkan(device.vk().vkCreateComputePipelines(device.handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
                    "create a compute pipeline");
  pipeline_ = {device.handle(), pipeline, device.vk().vkDestroyPipeline};
}

void PixelShader::record(const kit::Recorder& recorder) const {
  constexpr uint32_t kSide = 8;
  device_.vk().vkCmdBindPipeline(recorder.commands(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  descriptors_.bind(recorder.commands(), VK_PIPELINE_BIND_POINT_COMPUTE, 0);
  device_.vk().vkCmdDispatch(recorder.commands(), (extent_.width + kSide - 1) / kSide,
                             (extent_.height + kSide - 1) / kSide, 1);
  recorder.barrier();
}

}  // namespace render
