// The command buffers of one frame: records passes, runs their splits, submits and takes timestamps.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kit/device.h"

namespace kit {

// Keep one for each frame in flight. Waits for its frame when destroyed.
class Recorder {
 public:
  static constexpr uint32_t kMaxTimestamps = 512;

  explicit Recorder(const Device& device);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Waits for this recorder's last frame and starts another, after a barrier(). Drops whatever was not submitted.
  VkCommandBuffer begin();
  // The open command buffer. It changes when a pass splits the frame, so do not keep it across record().
  VkCommandBuffer commands() const { return buffers_[current_]; }

  // Makes every write before it visible to every command after it, and to the host.
  void barrier() const;
  // Records the pass, submitting and launching at each split. Records no barrier for the frame's images. Returns the
  // milliseconds of CPU time spent in tp_pass_begin and tp_pass_resume.
  double record(tp::Pass& pass, const tp::Frame& frame);
  // Notes the time at which the GPU has finished all commands before it. Gives its index in timestamps().
  uint32_t timestamp();
  // A set that lasts until the next begin(). `sizes` are those of its bindings.
  VkDescriptorSet allocate_set(VkDescriptorSetLayout layout, std::span<const VkDescriptorPoolSize> sizes);

  // Ends the frame with a barrier() and submits it.
  void submit();
  // The two halves of a split, for those who run the loop themselves.
  void submit(const tp_timeline_point& ready) { submit_buffer(&ready); }
  VkCommandBuffer continue_after(const tp_timeline_point& done);

  // Returns when the submitted frame has finished, and then calls Device::check_validation.
  void wait();
  // Waits, and gives each timestamp of the frame in milliseconds after the first.
  std::vector<double> timestamps();

 private:
  void open_next_buffer();
  void submit_buffer(const tp_timeline_point* signal);
  VkResult wait_for_fences() const;

  const Device& device_;
  Owned<VkCommandPool> pool_;
  Owned<VkQueryPool> queries_;
  std::vector<Owned<VkDescriptorPool>> set_pools_;
  size_t set_pool_ = 0;  // those before it are full
  std::vector<VkCommandBuffer> buffers_;
  std::vector<Owned<VkFence>> fences_;  // one for each buffer
  size_t current_ = 0, submitted_ = 0;
  std::optional<tp_timeline_point> pending_wait_;
  uint32_t timestamp_count_ = 0;
};

// Records, submits and waits.
void run_commands(const Device& device, const std::function<void(VkCommandBuffer)>& record);
// Returns when all that has been submitted has finished.
void wait_idle(const Device& device);

Owned<VkDescriptorPool> make_descriptor_pool(const Device& device, uint32_t sets,
                                             std::span<const VkDescriptorPoolSize> sizes);

}  // namespace kit
