// The two timeline semaphores of a pass that splits the frame.
#pragma once

#include <cstdint>
#include <mutex>

#include "gpu/vulkan/device.h"

namespace tensorpass {

// Split n starts when the host's queue takes `ready` to n, and ends when `done` reaches n. Thread-safe.
class Timelines {
 public:
  Timelines(const VulkanDevice& device, bool exported);

  VkSemaphore ready() const { return ready_.get(); }
  VkSemaphore done() const { return done_.get(); }

  // Fails if the host has not signalled it in five minutes.
  void wait_until_ready(uint64_t value) const;
  // Waits ten seconds at most.
  bool becomes_ready(uint64_t value) const { return wait_for_ready(value, 10) == VK_SUCCESS; }
  bool is_done(uint64_t value) const;
  bool is_device_lost() const;
  // From the CPU, unless it has got there already.
  void signal_done(uint64_t value) const;
  // Ends a split whose work has failed, so that the host's queue goes on.
  void abandon(uint64_t value) const;

 private:
  VkResult wait_for_ready(uint64_t value, uint64_t seconds) const;

  const VulkanDevice& device_;
  Owned<VkSemaphore> ready_, done_;
  mutable std::mutex signal_mutex_;
};

}  // namespace tensorpass
