// Records and submits one frame, in as many command buffers as its passes' splits need.
#include "kit/recorder.h"

#include "base/error.h"
#include "base/stopwatch.h"

namespace kit {

Recorder::Recorder(const Device& device)
    : device_(device),
      pool_(device.handle(), device.vk().vkCreateCommandPool, device.vk().vkDestroyCommandPool,
            VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = device.queue_family()},
            "create a command pool"),
      queries_(device.handle(), device.vk().vkCreateQueryPool, device.vk().vkDestroyQueryPool,
               VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kMaxTimestamps},
               "create a query pool") {}

Recorder::~Recorder() { wait_for_fences(); }

VkCommandBuffer Recorder::begin() {
  wait();
  check_vulkan(device_.vk().vkResetCommandPool(device_.handle(), pool_.get(), 0), "reset a command pool");
  for (const Owned<VkDescriptorPool>& pool : set_pools_) {
    check_vulkan(device_.vk().vkResetDescriptorPool(device_.handle(), pool.get(), 0), "reset a descriptor pool");
  }
  set_pool_ = 0;
  submitted_ = 0;
  timestamp_count_ = 0;
  pending_wait_.reset();
  open_next_buffer();
  barrier();
  return commands();
}

void Recorder::open_next_buffer() {
  const VulkanFunctions& vk = device_.vk();
  current_ = submitted_;
  if (current_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    check_vulkan(vk.vkAllocateCommandBuffers(device_.handle(), &info, &buffer), "allocate a command buffer");
    fences_.emplace_back(device_.handle(), vk.vkCreateFence, vk.vkDestroyFence,
                         VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
    buffers_.push_back(buffer);
  }
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check_vulkan(vk.vkBeginCommandBuffer(commands(), &info), "begin a command buffer");
}

void Recorder::barrier() const {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  device_.vk().vkCmdPipelineBarrier(commands(), VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                    VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0,
                                    nullptr, 0, nullptr);
}

double Recorder::record(tp::Pass& pass, const tp::Frame& frame) {
  const tensorpass::Stopwatch beginning;
  tp::Job job = take(pass.begin(commands(), frame));
  double milliseconds = beginning.milliseconds();
  while (job.split == VK_TRUE) {
    submit(job.ready);
    check(pass.launch(job));
    continue_after(job.done);
    const tensorpass::Stopwatch resuming;
    job = take(pass.resume(commands(), job));
    milliseconds += resuming.milliseconds();
  }
  return milliseconds;
}

VkCommandBuffer Recorder::continue_after(const tp_timeline_point& done) {
  open_next_buffer();
  pending_wait_ = done;
  return commands();
}

uint32_t Recorder::timestamp() {
  if (timestamp_count_ == kMaxTimestamps) {
    tensorpass::fail(tensorpass::ErrorCode::InvalidArgument, "a frame has more than {} timestamps", kMaxTimestamps);
  }
  if (timestamp_count_ == 0) device_.vk().vkCmdResetQueryPool(commands(), queries_.get(), 0, kMaxTimestamps);
  device_.vk().vkCmdWriteTimestamp(commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_.get(), timestamp_count_);
  return timestamp_count_++;
}

VkDescriptorSet Recorder::allocate_set(VkDescriptorSetLayout layout, std::span<const VkDescriptorPoolSize> sizes) {
  constexpr uint32_t kSets = 64;
  for (;; ++set_pool_) {
    const bool fresh = set_pool_ == set_pools_.size();
    if (fresh) {
      std::vector<VkDescriptorPoolSize> room(sizes.begin(), sizes.end());
      for (const VkDescriptorType type : {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
                                          VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER}) {
        room.push_back({type, 8 * kSets});
      }
      set_pools_.push_back(make_descriptor_pool(device_, kSets, room));
    }
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = set_pools_[set_pool_].get(),
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    const VkResult result = device_.vk().vkAllocateDescriptorSets(device_.handle(), &info, &set);
    if (result == VK_SUCCESS) return set;
    if (fresh) check_vulkan(result, "allocate a descriptor set");
  }
}

void Recorder::submit() {
  barrier();
  submit_buffer(nullptr);
}

void Recorder::submit_buffer(const tp_timeline_point* signal) {
  const VulkanFunctions& vk = device_.vk();
  check_vulkan(vk.vkEndCommandBuffer(commands()), "record a command buffer");
  check_vulkan(vk.vkResetFences(device_.handle(), 1, fences_[current_].address()), "reset a fence");
  const tp_timeline_point wait = pending_wait_.value_or(tp_timeline_point{});
  const uint32_t wait_count = pending_wait_ ? 1 : 0;
  const uint32_t signal_count = signal != nullptr ? 1 : 0;
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .waitSemaphoreValueCount = wait_count,
                                             .pWaitSemaphoreValues = &wait.value,
                                             .signalSemaphoreValueCount = signal_count,
                                             .pSignalSemaphoreValues = signal != nullptr ? &signal->value : nullptr};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = wait_count + signal_count != 0 ? &values : nullptr,
                          .waitSemaphoreCount = wait_count,
                          .pWaitSemaphores = &wait.semaphore,
                          .pWaitDstStageMask = &stage,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &buffers_[current_],
                          .signalSemaphoreCount = signal_count,
                          .pSignalSemaphores = signal != nullptr ? &signal->semaphore : nullptr};
  check_vulkan(device_.submit(info, fences_[current_].get()), "submit a frame");
  pending_wait_.reset();
  ++submitted_;
}

VkResult Recorder::wait_for_fences() const {
  for (size_t index = 0; index < submitted_; ++index) {
    const VkResult result =
        device_.vk().vkWaitForFences(device_.handle(), 1, fences_[index].address(), VK_TRUE, UINT64_MAX);
    if (result != VK_SUCCESS) return result;
  }
  return VK_SUCCESS;
}

void Recorder::wait() {
  check_vulkan(wait_for_fences(), "finish a frame");
  device_.check_validation();
}

std::vector<double> Recorder::timestamps() {
  wait();
  if (timestamp_count_ == 0) return {};
  std::vector<uint64_t> ticks(timestamp_count_);
  check_vulkan(device_.vk().vkGetQueryPoolResults(device_.handle(), queries_.get(), 0, timestamp_count_,
                                                  ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                                  VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
               "read timestamps");
  std::vector<double> milliseconds;
  milliseconds.reserve(ticks.size());
  for (const uint64_t tick : ticks) {
    milliseconds.push_back(static_cast<double>(tick - ticks.front()) * device_.properties().limits.timestampPeriod /
                           1e6);
  }
  return milliseconds;
}

void run_commands(const Device& device, const std::function<void(VkCommandBuffer)>& record) {
  Recorder recorder(device);
  record(recorder.begin());
  recorder.submit();
  recorder.wait();
}

void wait_idle(const Device& device) {
  run_commands(device, [](VkCommandBuffer) {});
}

Owned<VkDescriptorPool> make_descriptor_pool(const Device& device, uint32_t sets,
                                             std::span<const VkDescriptorPoolSize> sizes) {
  const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = sets,
                                        .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                        .pPoolSizes = sizes.data()};
  return {device.handle(), device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool, info,
          "create a descriptor pool"};
}

}  // namespace kit
