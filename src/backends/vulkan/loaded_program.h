// A Program's kernels and constants on a Vulkan device, ready to be recorded.
#pragma once

#include <string>
#include <vector>

#include "backends/platform.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/imported_kernel.h"

namespace tensorpass {

// How a program's CUDA kernels, if it has any, are launched.
enum class CudaRoute : uint8_t { CommandBuffer, Stream };

inline bool is_empty(const Dispatch& dispatch) {
  return dispatch.groups[0] == 0 || dispatch.groups[1] == 0 || dispatch.groups[2] == 0;
}

// Immutable.
class LoadedProgram {
 public:
  // `graph` is what the program was generated from.
  LoadedProgram(const Platform& platform, const Graph& graph, Program program, const Target& target, CudaRoute route);

  const VulkanDevice& device() const { return device_; }
  const Program& program() const { return program_; }
  const Kernel& kernel_of(const Launch& launch) const { return program_.kernels[static_cast<size_t>(launch.kernel)]; }
  const std::string& binary(size_t kernel) const { return binaries_[kernel]; }
  uint64_t constants_address() const { return constants_.address(); }
  size_t input_count() const { return input_count_; }
  size_t output_count() const { return output_count_; }
  // One for each image port; an output's binding number is its index plus input_count().
  const std::vector<VkDescriptorSetLayoutBinding>& image_slots() const { return image_slots_; }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }

  // Records launch `index` under its label, with no barrier. `images` is null if there are no image ports.
  void record(VkCommandBuffer commands, size_t index, const Dispatch& dispatch, VkDescriptorSet images) const;

 private:
  void create_layouts(const Graph& graph, const Target& target);
  void create_pipelines(const DiskCache& cache);
  Owned<VkPipeline> create_pipeline(size_t kernel, VkPipelineCache cache) const;

  const VulkanDevice& device_;
  Program program_;
  size_t input_count_, output_count_;
  std::vector<std::string> binaries_;
  std::vector<std::string> labels_;  // of the launches
  std::vector<VkDescriptorSetLayoutBinding> image_slots_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  std::vector<Owned<VkPipeline>> pipelines_;  // these two by kernel, and empty for the other language
  std::vector<ImportedKernel> imported_;
  DeviceBuffer constants_;
};

}  // namespace tensorpass
