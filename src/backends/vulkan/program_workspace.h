// The arena and descriptors of one program, which records it into a command buffer.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/vulkan/loaded_program.h"

namespace tensorpass {

// Fails with Unsupported if a tensor is too large for the kernels.
ArenaLayout plan_arena(const Program& program, Symbols symbols, const PassOptions& options);

// By itself it is the workspace of the back ends that do not split the frame.
class ProgramWorkspace : public Workspace {
 public:
  ProgramWorkspace(std::shared_ptr<const LoadedProgram> loaded, Symbols largest, const PassOptions& options,
                   MemoryKind memory = MemoryKind::Device);

  uint64_t arena_bytes() const override { return layout_.bytes; }
  std::vector<const Launch*> launches() const override;
  bool fits(Symbols symbols) const override;
  void bind_images(uint32_t slot, std::span<const ImageBinding> inputs, std::span<const ImageBinding> outputs) override;
  void record_before_split(VkCommandBuffer commands, const Run& run) override;
  std::vector<double> collect() override;

  // Times the Network stage by itself, outside any frame, on random data. Needs PassOptions::time_launches.
  std::vector<double> time_network(Symbols symbols);

 protected:
  const Program& program() const { return loaded_->program(); }
  const DeviceBuffer& arena() const { return arena_; }
  FrameState frame_state(const Run& run) const;

  // A run is the prologue, each stage in turn, and the epilogue.
  void record_prologue(VkCommandBuffer commands);
  void record_stage(VkCommandBuffer commands, const Run& run, Stage stage);
  void record_epilogue(VkCommandBuffer commands, Symbols symbols) const;

  // Runs the Network stage and waits.
  virtual void run_network(Symbols symbols);
  // Of the stages that the latest run timed.
  virtual std::vector<double> launch_times() const;

 private:
  struct LaunchRange {
    size_t first = 0, end = 0;
    bool timed = false;
  };

  void create_descriptor_sets();
  void prepare_network(Symbols symbols);
  void check_guards() const;

  std::shared_ptr<const LoadedProgram> loaded_;
  const VulkanDevice& device_;
  PassOptions options_;
  std::vector<int64_t> capacities_;  // of the tensors, in bytes
  ArenaLayout layout_;
  DeviceBuffer arena_;
  std::array<LaunchRange, 3> stages_;

  // The Network stage's dispatches depend on the symbols alone, so they are kept from one run to the next.
  std::vector<Dispatch> dispatches_;
  std::vector<int64_t> prepared_symbols_;

  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;  // one for each frame in flight; none without image ports
  VkDescriptorSet images_ = VK_NULL_HANDLE;

  Owned<VkQueryPool> timestamps_;  // for each stage: one at its start, and one after each launch
  DeviceBuffer guards_;            // a copy of the bytes before and after each tensor
};

}  // namespace tensorpass
