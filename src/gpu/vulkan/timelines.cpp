// Makes, waits for and signals a split's semaphores.
#include "gpu/vulkan/timelines.h"

#include <thread>

#include "base/error.h"
#include "gpu/vulkan/external_handles.h"

namespace tensorpass {
namespace {

Owned<VkSemaphore> create_timeline(const VulkanDevice& device, bool exported) {
  const VkExportSemaphoreCreateInfo exporting{.sType = VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
                                              .handleTypes = kSemaphoreHandleType};
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .pNext = exported ? &exporting : nullptr,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  return {device.handle(), device.vk().vkCreateSemaphore, device.vk().vkDestroySemaphore,
          VkSemaphoreCreateInfo{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type},
          "create a timeline semaphore"};
}

}  // namespace

Timelines::Timelines(const VulkanDevice& device, bool exported)
    : device_(device), ready_(create_timeline(device, exported)), done_(create_timeline(device, exported)) {}

VkResult Timelines::wait_for_ready(uint64_t value, uint64_t seconds) const {
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = ready_.address(),
                                 .pValues = &value};
  return device_.vk().vkWaitSemaphores(device_.handle(), &info, seconds * 1'000'000'000);
}

void Timelines::wait_until_ready(uint64_t value) const {
  const VkResult result = wait_for_ready(value, 300);
  if (result == VK_TIMEOUT) {
    fail(ErrorCode::InvalidArgument,
         "the job's `ready` was not signalled in five minutes\n  submit the command buffer before tp_pass_launch");
  }
  check_vulkan(result, "wait for the first part of the frame");
}

bool Timelines::is_done(uint64_t value) const {
  uint64_t reached = 0;
  return device_.vk().vkGetSemaphoreCounterValue(device_.handle(), done(), &reached) == VK_SUCCESS && reached >= value;
}

bool Timelines::is_device_lost() const {
  uint64_t reached = 0;
  return device_.vk().vkGetSemaphoreCounterValue(device_.handle(), ready(), &reached) == VK_ERROR_DEVICE_LOST;
}

void Timelines::signal_done(uint64_t value) const {
  const std::scoped_lock lock(signal_mutex_);
  if (is_done(value)) return;
  const VkSemaphoreSignalInfo info{
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, .semaphore = done(), .value = value};
  // The host's queue hangs without it, so a lack of memory is waited out. On a lost device all waits return.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const VkResult result = device_.vk().vkSignalSemaphore(device_.handle(), &info);
    if (result != VK_ERROR_OUT_OF_HOST_MEMORY && result != VK_ERROR_OUT_OF_DEVICE_MEMORY) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Timelines::abandon(uint64_t value) const {
  // Once `ready` is reached, earlier splits have signalled `done`, which therefore only rises.
  becomes_ready(value);
  signal_done(value);
}

}  // namespace tensorpass
