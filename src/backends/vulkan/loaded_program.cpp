// Makes pipelines of a program's shaders, imports its cubins and uploads its constants.
#include "backends/vulkan/loaded_program.h"

#include <cstring>

#include "base/parallel.h"

namespace tensorpass {
namespace {

// Past these limits a launch would lose the host's device.
void check_limits(const Program& program, const Target& target) {
  for (const Kernel& kernel : program.kernels) {
    if (std::cmp_greater(kernel.shared_bytes, target.shared_bytes) ||
        std::cmp_greater(kernel.threads, target.max_threads)) {
      fail(ErrorCode::Internal, "kernel {} has {} threads and {} bytes of shared memory, and the limits are {} and {}",
           kernel.name, kernel.threads, kernel.shared_bytes, target.max_threads, target.shared_bytes);
    }
  }
}

std::string contents_of(const VulkanDevice& device, VkPipelineCache cache) {
  size_t size = 0;
  check_vulkan(device.vk().vkGetPipelineCacheData(device.handle(), cache, &size, nullptr), "read a pipeline cache");
  std::string bytes(size, '\0');
  check_vulkan(device.vk().vkGetPipelineCacheData(device.handle(), cache, &size, bytes.data()),
               "read a pipeline cache");
  bytes.resize(size);
  return bytes;
}

}  // namespace

LoadedProgram::LoadedProgram(const Platform& platform, const Graph& graph, Program program, const Target& target,
                             CudaRoute route)
    : device_(platform.device()),
      program_(std::move(program)),
      input_count_(graph.inputs.size()),
      output_count_(graph.outputs.size()),
      pipelines_(program_.kernels.size()),
      imported_(program_.kernels.size()) {
  check_limits(program_, target);
  binaries_ = platform.compile(program_.kernels, target);
  for (const Launch& launch : program_.launches) labels_.push_back(fmt::format("{}: {}", launch.label, launch.summary));
  create_layouts(graph, target);
  create_pipelines(platform.cache());
  for (size_t index = 0; index < program_.kernels.size() && route == CudaRoute::CommandBuffer; ++index) {
    const Kernel& kernel = program_.kernels[index];
    if (kernel.language == Language::Cuda) imported_[index] = ImportedKernel(device_, binaries_[index], kernel.name);
  }
  constants_ = DeviceBuffer(device_, program_.constants.size(), MemoryKind::Device);
  fill_buffer(device_, constants_, program_.constants);
}

void LoadedProgram::create_layouts(const Graph& graph, const Target& target) {
  uint32_t binding = 0;
  for (const bool input : {true, false}) {
    for (const Port& port : input ? graph.inputs : graph.outputs) {
      const VkDescriptorType type = input ? VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
      if (port.kind == PortKind::Image) image_slots_.push_back({binding, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
      ++binding;
    }
  }
  const VulkanFunctions& vk = device_.vk();
  set_layout_ = {device_.handle(), vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout,
                 VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = static_cast<uint32_t>(image_slots_.size()),
                                                 .pBindings = image_slots_.data()},
                 "create a descriptor set layout"};
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, static_cast<uint32_t>(target.push_constant_bytes)};
  layout_ = {device_.handle(), vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout,
             VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = set_layout_.address(),
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range},
             "create a pipeline layout"};
}

// Each program has a VkPipelineCache of its own, so an entry never changes and processes cannot undo each other's.
void LoadedProgram::create_pipelines(const DiskCache& cache) {
  std::vector<size_t> shaders;
  std::string entry = device_.physical().identity();
  for (size_t index = 0; index < program_.kernels.size(); ++index) {
    if (program_.kernels[index].language != Language::Glsl) continue;
    shaders.push_back(index);
    entry = digest({entry, binaries_[index]});
  }
  entry = digest({entry}) + ".pipelines";
  const std::string stored = cache.load(entry).value_or("");
  const Owned<VkPipelineCache> driver_cache(
      device_.handle(), device_.vk().vkCreatePipelineCache, device_.vk().vkDestroyPipelineCache,
      VkPipelineCacheCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                .initialDataSize = stored.size(),
                                .pInitialData = stored.data()},
      "create a pipeline cache");
  parallel_for(shaders.size(),
               [&](size_t job) { pipelines_[shaders[job]] = create_pipeline(shaders[job], driver_cache.get()); });
  if (stored.empty()) cache.store(entry, contents_of(device_, driver_cache.get()));
}

Owned<VkPipeline> LoadedProgram::create_pipeline(size_t kernel, VkPipelineCache cache) const {
  const VulkanFunctions& vk = device_.vk();
  const std::string& binary = binaries_[kernel];
  std::vector<uint32_t> words(binary.size() / sizeof(uint32_t));
  std::memcpy(words.data(), binary.data(), words.size() * sizeof(uint32_t));
  const Owned<VkShaderModule> module(
      device_.handle(), vk.vkCreateShaderModule, vk.vkDestroyShaderModule,
      VkShaderModuleCreateInfo{
          .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = binary.size(), .pCode = words.data()},
      "create a shader module");
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = program_.kernels[kernel].subgroup_size};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main"},
                                   .layout = layout_.get()};
  if (subgroup.requiredSubgroupSize != 0) {
    info.stage.pNext = &subgroup;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check_vulkan(vk.vkCreateComputePipelines(device_.handle(), cache, 1, &info, nullptr, &pipeline),
               ("create the pipeline of " + program_.kernels[kernel].name).c_str());
  return {device_.handle(), pipeline, vk.vkDestroyPipeline};
}

void LoadedProgram::record(VkCommandBuffer commands, size_t index, const Dispatch& dispatch,
                           VkDescriptorSet images) const {
  if (is_empty(dispatch)) return;
  const Launch& launch = program_.launches[index];
  const auto kernel = static_cast<size_t>(launch.kernel);
  const VulkanFunctions& vk = device_.vk();
  device_.begin_label(commands, labels_[index].c_str());
  if (kernel_of(launch).language == Language::Cuda) {
    imported_[kernel].record(device_, commands, dispatch.groups, kernel_of(launch).threads,
                             std::as_bytes(std::span(dispatch.arguments)).first(dispatch.argument_bytes));
  } else {
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_[kernel].get());
    if (images != VK_NULL_HANDLE && launch.stage != Stage::Network) {
      vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &images, 0, nullptr);
    }
    vk.vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, dispatch.argument_bytes,
                          dispatch.arguments.data());
    vk.vkCmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
  }
  device_.end_label(commands);
}

}  // namespace tensorpass
