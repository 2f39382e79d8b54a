// The debug mode's memory checks. A tensor and the guards on its two sides are filled with NaNs before its first
// launch, and the guards are copied out after each launch that is given it, so a stray write is blamed on the one that
// made it.
#pragma once

#include <span>
#include <vector>

#include "backends/run.h"
#include "base/error.h"
#include "gpu/vulkan/buffer.h"

namespace tensorpass {

inline constexpr uint64_t kGuardBytes = 1024;
inline constexpr uint32_t kPoison = 0xffffffff;  // a NaN as a float and as two halves

// A DeviceFault that is known to come from one launch.
class LaunchFault : public Error {
 public:
  // `what` completes "kernel 'name' ...".
  LaunchFault(const Launch& launch, const std::string& what);

  const Launch& launch() const { return *launch_; }

 private:
  const Launch* launch_;
};

// Nothing allocates, but to fail. The program, the arena and the offsets must outlive it.
class Guards {
 public:
  Guards(const VulkanDevice& device, const Program& program, const DeviceBuffer& arena,
         std::span<const uint64_t> tensor_byte_offsets, uint32_t slot_count);

  // For the launches that follow. The last frame in this slot must have finished; fails if it did harm.
  void begin_frame(uint32_t slot);
  // The same for all frames so far, or for one launch of the latest.
  void check();
  void check(size_t launch);

  // Before a launch whose results are copied into the arena.
  void record_poison(VkCommandBuffer commands, size_t launch, Symbols symbols) const;
  // On either side of a launch in a command buffer.
  void record_before(VkCommandBuffer commands, size_t launch, Symbols symbols) const;
  void record_after(VkCommandBuffer commands, size_t launch, Symbols symbols) const;

  // For launches elsewhere. Calls fill(arena_offset, bytes) for what must be poisoned before the launch.
  template <typename Fill>
  void poison(size_t launch, Symbols symbols, const Fill& fill) const {
    for (const size_t tensor : launches_[launch].made) {
      fill(offsets_[tensor] - kGuardBytes, 2 * kGuardBytes + (size_of(tensor, symbols) + 3) / 4 * 4);
    }
  }
  // Calls copy(arena_offset, offset_in_copies) for each guard that is to be copied after the launch.
  template <typename Copy>
  void copy_out(size_t launch, Symbols symbols, const Copy& copy) const {
    uint64_t next = slot_ * slot_bytes_ + launches_[launch].first_copy;
    for (const size_t tensor : launches_[launch].guarded) {
      copy(offsets_[tensor] - kGuardBytes, next);
      copy(offsets_[tensor] + size_of(tensor, symbols), next + kGuardBytes);
      next += 2 * kGuardBytes;
    }
  }
  std::byte* copies() const { return copies_.mapped(); }

 private:
  struct LaunchGuards {
    std::vector<size_t> made, guarded;  // tensors
    uint64_t first_copy = 0;            // in a slot
  };

  uint64_t size_of(size_t tensor, Symbols symbols) const;
  void check_copies(uint32_t slot, uint64_t first, uint64_t count);
  [[noreturn]] void blame(std::span<const std::byte> slot, uint64_t position) const;

  const VulkanDevice& device_;
  const Program& program_;
  const DeviceBuffer& arena_;
  std::span<const uint64_t> offsets_;
  std::vector<LaunchGuards> launches_;
  // A slot opens with the index of the launch that is under way in a command buffer. It is all poison when all is well.
  uint64_t slot_bytes_ = sizeof(uint32_t);
  uint32_t slot_count_, slot_ = 0;
  DeviceBuffer copies_;
};

}  // namespace tensorpass
