// Loads a cubin into a VkDevice and records its launch.
#include "gpu/vulkan/imported_kernel.h"

#include <cuda.h>

namespace tensorpass {

ImportedKernel::ImportedKernel(const VulkanDevice& device, std::string_view cubin, const std::string& name)
    : module_(
          device.handle(), device.vk().vkCreateCuModuleNVX, device.vk().vkDestroyCuModuleNVX,
          VkCuModuleCreateInfoNVX{
              .sType = VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, .dataSize = cubin.size(), .pData = cubin.data()},
          "load a cubin (is NVRTC newer than the driver?)"),
      function_(
          device.handle(), device.vk().vkCreateCuFunctionNVX, device.vk().vkDestroyCuFunctionNVX,
          VkCuFunctionCreateInfoNVX{
              .sType = VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, .module = module_.get(), .pName = name.c_str()},
          "find a kernel in its cubin") {}

void ImportedKernel::record(const VulkanDevice& device, VkCommandBuffer commands, const std::array<uint32_t, 3>& blocks,
                            const std::array<uint32_t, 3>& threads, std::span<const std::byte> arguments) const {
  const size_t argument_bytes = arguments.size();
  // As cuLaunchKernel's `extra`: a list that ends itself, and counts as one.
  const std::array<const void*, 5> extras{CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                                          &argument_bytes, CU_LAUNCH_PARAM_END};
  const VkCuLaunchInfoNVX launch{.sType = VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
                                 .function = function_.get(),
                                 .gridDimX = blocks[0],
                                 .gridDimY = blocks[1],
                                 .gridDimZ = blocks[2],
                                 .blockDimX = threads[0],
                                 .blockDimY = threads[1],
                                 .blockDimZ = threads[2],
                                 .extraCount = 1,
                                 .pExtras = extras.data()};
  device.vk().vkCmdCuLaunchKernelNVX(commands, &launch);
}

}  // namespace tensorpass
