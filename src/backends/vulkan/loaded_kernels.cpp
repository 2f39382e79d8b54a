// Makes pipelines of a program's shaders, and loads its cubins.
#include "backends/vulkan/loaded_kernels.h"

#include <cstring>

#include "backends/targets.h"
#include "base/parallel.h"
#include "gpu/cuda/cubin.h"
#include "gpu/vulkan/spirv.h"

namespace tensorpass {
namespace {

std::string contents_of(const VulkanDevice& device, VkPipelineCache cache) {
  size_t size = 0;
  check_vulkan(device.vk().vkGetPipelineCacheData(device.handle(), cache, &size, nullptr), "read a pipeline cache");
  std::string bytes(size, '\0');
  check_vulkan(device.vk().vkGetPipelineCacheData(device.handle(), cache, &size, bytes.data()),
               "read a pipeline cache");
  bytes.resize(size);
  return bytes;
}

// Only the compiler knows how much a user's kernel takes, and too much would lose the host's device. A cubin may count
// the system's kibibyte, or not.
void check_shared_memory(const VulkanDevice& device, const Kernel& kernel, const std::string& binary, CudaRoute route) {
  const bool is_cuda = kernel.language == Language::Cuda;
  if (kernel.shared_bytes != 0 || (is_cuda && route == CudaRoute::Stream)) return;
  const uint64_t bytes = is_cuda ? static_shared_bytes(binary, kernel.name) : workgroup_bytes(binary);
  const uint64_t limit =
      is_cuda ? kMaxImportedSharedBytes : device.physical().properties.limits.maxComputeSharedMemorySize;
  if (bytes <= limit) return;
  fail(ErrorCode::Unsupported, "kernel {} takes {} bytes of shared memory, and in a command buffer the limit is {}{}",
       kernel.name, bytes, limit, is_cuda ? "\n  run it on cuda-interop" : "");
}

}  // namespace

std::shared_ptr<const LoadedKernels> LoadedKernels::shared(const Platform& platform, std::span<const Kernel> kernels,
                                                           ImageSlots slots, const Target& target, CudaRoute route) {
  std::string key =
      fmt::format("kernels {} {} {}", cuda_architecture(target), static_cast<int>(route), target.push_constant_bytes);
  for (const auto& slot : slots) key += fmt::format(" {}:{}", slot.binding, static_cast<int>(slot.descriptorType));
  for (const Kernel& kernel : kernels) key = digest({key, kernel.source, std::to_string(kernel.subgroup_size)});
  return platform.shared().get<LoadedKernels>(key,
                                              [&] { return LoadedKernels(platform, kernels, slots, target, route); });
}

LoadedKernels::LoadedKernels(const Platform& platform, std::span<const Kernel> kernels, ImageSlots slots,
                             const Target& target, CudaRoute route)
    : device_(platform.device()), pipelines_(kernels.size()), imported_(kernels.size()), functions_(kernels.size()) {
  const std::vector<std::string> binaries = platform.compile(kernels, target);
  for (size_t index = 0; index < kernels.size(); ++index) {
    check_shared_memory(device_, kernels[index], binaries[index], route);
  }
  create_layouts(slots, target);
  create_pipelines(kernels, binaries, platform.cache());
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Kernel& kernel = kernels[index];
    if (kernel.language != Language::Cuda) continue;
    if (route == CudaRoute::CommandBuffer) {
      imported_[index] = ImportedKernel(device_, binaries[index], kernel.name);
    } else {
      functions_[index] = load_function(platform.cuda_context(), kernel, binaries[index]);
    }
  }
}

void LoadedKernels::create_layouts(ImageSlots slots, const Target& target) {
  const VulkanFunctions& vk = device_.vk();
  set_layout_ = {device_.handle(), vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout,
                 VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = static_cast<uint32_t>(slots.size()),
                                                 .pBindings = slots.data()},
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
void LoadedKernels::create_pipelines(std::span<const Kernel> kernels, std::span<const std::string> binaries,
                                     const Cache& cache) {
  std::vector<size_t> shaders;
  std::string entry = device_.physical().identity();
  for (size_t index = 0; index < kernels.size(); ++index) {
    if (kernels[index].language != Language::Glsl) continue;
    shaders.push_back(index);
    entry = digest({entry, binaries[index]});
  }
  entry = digest({entry}) + ".pipelines";
  const std::string stored = cache.load(entry).value_or("");
  const Owned<VkPipelineCache> driver_cache(
      device_.handle(), device_.vk().vkCreatePipelineCache, device_.vk().vkDestroyPipelineCache,
      VkPipelineCacheCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                .initialDataSize = stored.size(),
                                .pInitialData = stored.data()},
      "create a pipeline cache");
  parallel_for(shaders.size(), [&](size_t job) {
    const size_t index = shaders[job];
    pipelines_[index] = create_pipeline(kernels[index], binaries[index], driver_cache.get());
  });
  if (stored.empty()) cache.store(entry, contents_of(device_, driver_cache.get()));
}

Owned<VkPipeline> LoadedKernels::create_pipeline(const Kernel& kernel, const std::string& binary,
                                                 VkPipelineCache cache) const {
  const VulkanFunctions& vk = device_.vk();
  std::vector<uint32_t> words(binary.size() / sizeof(uint32_t));
  std::memcpy(words.data(), binary.data(), words.size() * sizeof(uint32_t));
  const Owned<VkShaderModule> module(
      device_.handle(), vk.vkCreateShaderModule, vk.vkDestroyShaderModule,
      VkShaderModuleCreateInfo{
          .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = binary.size(), .pCode = words.data()},
      "create a shader module");
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroup_size};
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
  check_vulkan(vk.vkCreateComputePipelines(device_.handle(), cache, 1, &info, device_.handle().callbacks, &pipeline),
               ("create the pipeline of " + kernel.name).c_str());
  return {device_.handle(), pipeline, vk.vkDestroyPipeline};
}

CUfunction LoadedKernels::load_function(const CudaContext& context, const Kernel& kernel, const std::string& cubin) {
  const CudaDriver& driver = context.driver();
  const CudaContext::Scope scope(context);
  modules_.emplace_back(context, "load a cubin", driver.cuModuleUnload, driver.cuModuleLoadData, cubin.data());
  CUfunction function = nullptr;
  driver.check(driver.cuModuleGetFunction(&function, modules_.back().get(), kernel.name.c_str()), "find a kernel");
  return function;
}

}  // namespace tensorpass
