// The arena and descriptors of one program, for runs up to some size. It records the program and steps through its
// splits.
#pragma once

#include <memory>
#include <vector>

#include "backends/splits.h"

namespace tensorpass {

// Fails with Unsupported if a tensor is too large for the kernels.
ArenaLayout plan_arena(const Program& program, Symbols symbols, const PassOptions& options);

// The calls that a frame makes allocate nothing, but for launch().
class Workspace {
 public:
  // `platform` must outlive it, and so must `timelines`, which may be null if the program has no split.
  Workspace(const Platform& platform, std::shared_ptr<const LoadedProgram> loaded, Symbols largest, PassOptions options,
            const Timelines* timelines = nullptr);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const Program& program() const { return loaded_->program(); }
  uint64_t arena_bytes() const { return layout_.bytes; }
  size_t split_count() const { return detours_.size(); }
  bool fits(Symbols symbols) const;
  // Fails if earlier work has faulted.
  void check_health() const;

  // In debug mode, fails if the last frame that used `slot`, which must have finished, did harm.
  void begin_frame(uint32_t slot);
  // What has been recorded since then may never run, or only in part.
  void drop_frame() { tallies_are_clear_ = false; }
  // For the runs that follow; one binding for each port. No frame in flight may have used `slot`.
  void bind_images(uint32_t slot, std::span<const ImageBinding> inputs, std::span<const ImageBinding> outputs);
  // A run is part 0, then each split and the part that follows it.
  void record_part(VkCommandBuffer commands, const Run& run, size_t part);
  // Once `ready` reaches `value`, runs the split's launches and takes `done` there.
  void launch(const Run& run, size_t split, uint64_t value) { detours_[split]->launch(run, value); }

  // After the latest run has finished: checks the guard bytes, and gives each launch's milliseconds (0 if not timed).
  std::vector<double> collect();
  // Times the Network stage's generated kernels, outside any frame, on random data. Needs PassOptions::time_launches.
  std::vector<double> time_network(Symbols symbols);
  // These two are for the debug mode, outside any frame, and wait. A launch that does harm fails with LaunchFault.
  void run_alone(Run run, size_t launch);
  void copy_tensor(size_t tensor, Symbols symbols, const DeviceBuffer& destination) const;

 private:
  void create_detours(const Platform& platform, Symbols largest, const Timelines* timelines);
  void create_descriptor_sets();
  void create_timestamps();
  FrameState frame_state(const Run& run) const;
  void prepare_network(Symbols symbols);

  void record_prologue(VkCommandBuffer commands);
  void record_launches(VkCommandBuffer commands, const Run& run, size_t part);

  void rehearse(Symbols symbols);
  std::vector<double> launch_times() const;

  std::shared_ptr<const LoadedProgram> loaded_;
  const VulkanDevice& device_;
  PassOptions options_;
  std::vector<Split> splits_;
  std::vector<LaunchRange> parts_;   // in the command buffer: before each split, and after the last
  std::vector<int64_t> capacities_;  // of the tensors, in bytes
  ArenaLayout layout_;
  DeviceBuffer arena_;
  std::optional<Guards> guards_;  // in debug mode
  bool tallies_are_clear_ = false;
  std::vector<std::unique_ptr<Detour>> detours_;  // by split

  // Generated kernels of the Network stage depend on the symbols alone, so their dispatches are kept between runs.
  std::vector<Dispatch> dispatches_;
  std::vector<int64_t> prepared_symbols_;

  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;  // one for each frame in flight; none without image ports
  VkDescriptorSet images_ = VK_NULL_HANDLE;

  Owned<VkQueryPool> timestamps_;  // for each part: one at its start, and one after each launch
};

}  // namespace tensorpass
