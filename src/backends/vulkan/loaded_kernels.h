// A program's kernels on the device: pipelines, and cubins in the VkDevice or in the CUDA context.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/platform.h"
#include "gpu/cuda/driver.h"
#include "gpu/vulkan/imported_kernel.h"

namespace tensorpass {

// How a program's CUDA kernels, if it has any, are launched.
enum class CudaRoute : uint8_t { CommandBuffer, Stream };

// Immutable.
class LoadedKernels {
 public:
  using ImageSlots = std::span<const VkDescriptorSetLayoutBinding>;

  // Compiles and loads them, unless a pass of this context already has.
  static std::shared_ptr<const LoadedKernels> shared(const Platform& platform, std::span<const Kernel> kernels,
                                                     ImageSlots slots, const Target& target, CudaRoute route);

  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  // By kernel. Each has the one that its language and route call for.
  VkPipeline pipeline(size_t kernel) const { return pipelines_[kernel].get(); }
  const ImportedKernel& imported(size_t kernel) const { return imported_[kernel]; }
  CUfunction function(size_t kernel) const { return functions_[kernel]; }

 private:
  LoadedKernels(const Platform& platform, std::span<const Kernel> kernels, ImageSlots slots, const Target& target,
                CudaRoute route);

  void create_layouts(ImageSlots slots, const Target& target);
  void create_pipelines(std::span<const Kernel> kernels, std::span<const std::string> binaries, const Cache& cache);
  Owned<VkPipeline> create_pipeline(const Kernel& kernel, const std::string& binary, VkPipelineCache cache) const;
  CUfunction load_function(const CudaContext& context, const Kernel& kernel, const std::string& cubin);

  const VulkanDevice& device_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  std::vector<Owned<VkPipeline>> pipelines_;
  std::vector<ImportedKernel> imported_;
  std::vector<CudaOwned<CUmodule>> modules_;
  std::vector<CUfunction> functions_;
};

}  // namespace tensorpass
