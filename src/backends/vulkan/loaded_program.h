// A Program's kernels and constants on a Vulkan device, ready to be recorded.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/vulkan/loaded_kernels.h"
#include "gpu/vulkan/buffer.h"

namespace tensorpass {

inline bool is_empty(const Dispatch& dispatch) {
  return dispatch.groups[0] == 0 || dispatch.groups[1] == 0 || dispatch.groups[2] == 0;
}

// Immutable. Programs of one context that have the same kernels, or the same constants, share them.
class LoadedProgram {
 public:
  // `graph` is what the program was generated from.
  LoadedProgram(const Platform& platform, const Graph& graph, Program program, const Target& target, CudaRoute route);

  const VulkanDevice& device() const { return device_; }
  CudaRoute route() const { return route_; }
  const Program& program() const { return program_; }
  const Kernel& kernel_of(const Launch& launch) const { return program_.kernels[static_cast<size_t>(launch.kernel)]; }
  uint64_t constants_address() const { return constants_->address(); }
  // These two are for CudaRoute::Stream.
  CUfunction stream_function(size_t kernel) const { return kernels_->function(kernel); }
  CUdeviceptr stream_constants_address() const { return stream_constants_->get(); }
  const std::vector<Requirement>& requirements() const { return requirements_; }  // the graph's
  size_t input_count() const { return input_count_; }
  size_t output_count() const { return output_count_; }
  // One for each image port; an output's binding number is its index plus input_count().
  const std::vector<VkDescriptorSetLayoutBinding>& image_slots() const { return image_slots_; }
  VkDescriptorSetLayout set_layout() const { return kernels_->set_layout(); }

  // Records launch `index` under its label, with no barrier. `images` is null if there are no image ports.
  void record(VkCommandBuffer commands, size_t index, const Dispatch& dispatch, VkDescriptorSet images) const;

 private:
  const VulkanDevice& device_;
  CudaRoute route_;
  Program program_;
  std::vector<Requirement> requirements_;
  size_t input_count_, output_count_;
  std::vector<VkDescriptorSetLayoutBinding> image_slots_;
  std::vector<std::string> labels_;  // of the launches
  std::shared_ptr<const LoadedKernels> kernels_;
  std::shared_ptr<const DeviceBuffer> constants_;
  std::shared_ptr<const CudaOwned<CUdeviceptr>> stream_constants_;
};

}  // namespace tensorpass
