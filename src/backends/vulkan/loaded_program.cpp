// Finds or loads a program's kernels and constants, and records its launches.
#include "backends/vulkan/loaded_program.h"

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

std::vector<VkDescriptorSetLayoutBinding> image_slots_of(const Graph& graph) {
  std::vector<VkDescriptorSetLayoutBinding> slots;
  uint32_t binding = 0;
  for (const bool input : {true, false}) {
    for (const Port& port : input ? graph.inputs : graph.outputs) {
      const VkDescriptorType type = input ? VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
      if (port.kind == PortKind::Image) slots.push_back({binding, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
      ++binding;
    }
  }
  return slots;
}

DeviceBuffer upload(const VulkanDevice& device, std::span<const uint8_t> bytes) {
  DeviceBuffer buffer(device, bytes.size(), MemoryKind::Device);
  fill_buffer(device, buffer, bytes);
  return buffer;
}

CudaOwned<CUdeviceptr> upload(const CudaContext& context, std::span<const uint8_t> bytes) {
  const CudaDriver& driver = context.driver();
  CudaOwned<CUdeviceptr> memory(context, "allocate the weights", driver.cuMemFree, driver.cuMemAlloc,
                                bytes.size() + 256);
  const CudaOwned<CUstream> stream = create_stream(context);
  const CudaContext::Scope scope(context);
  driver.check(driver.cuMemcpyHtoDAsync(memory.get(), bytes.data(), bytes.size(), stream.get()), "upload the weights");
  driver.check(driver.cuStreamSynchronize(stream.get()), "upload the weights");
  return memory;
}

}  // namespace

LoadedProgram::LoadedProgram(const Platform& platform, const Graph& graph, Program program, const Target& target,
                             CudaRoute route)
    : device_(platform.device()),
      route_(route),
      program_(std::move(program)),
      requirements_(graph.requirements),
      input_count_(graph.inputs.size()),
      output_count_(graph.outputs.size()),
      image_slots_(image_slots_of(graph)) {
  check_limits(program_, target);
  for (const Launch& launch : program_.launches) labels_.push_back(fmt::format("{}: {}", launch.label, launch.summary));
  kernels_ = LoadedKernels::shared(platform, program_.kernels, image_slots_, target, route);

  const std::span<const uint8_t> bytes = program_.constants;
  const std::string key = digest({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
  constants_ = platform.shared().get<DeviceBuffer>("constants " + key, [&] { return upload(device_, bytes); });
  if (route != CudaRoute::Stream) return;
  stream_constants_ = platform.shared().get<CudaOwned<CUdeviceptr>>(
      "stream constants " + key, [&] { return upload(platform.cuda_context(), bytes); });
}

void LoadedProgram::record(VkCommandBuffer commands, size_t index, const Dispatch& dispatch,
                           VkDescriptorSet images) const {
  if (is_empty(dispatch)) return;
  const Launch& launch = program_.launches[index];
  const auto kernel = static_cast<size_t>(launch.kernel);
  const VulkanFunctions& vk = device_.vk();
  device_.begin_label(commands, labels_[index].c_str());
  if (kernel_of(launch).language == Language::Cuda) {
    kernels_->imported(kernel).record(device_, commands, dispatch.groups, kernel_of(launch).block(),
                                      std::as_bytes(std::span(dispatch.arguments)).first(dispatch.argument_bytes));
  } else {
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernels_->pipeline(kernel));
    if (images != VK_NULL_HANDLE && launch.stage != Stage::Network) {
      vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernels_->layout(), 0, 1, &images, 0,
                                 nullptr);
    }
    vk.vkCmdPushConstants(commands, kernels_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, dispatch.argument_bytes,
                          dispatch.arguments.data());
    vk.vkCmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
  }
  device_.end_label(commands);
}

}  // namespace tensorpass
