// What a pass needs of a back end.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "codegen/program.h"
#include "gpu/vulkan/timelines.h"

namespace tensorpass {

using Symbols = std::span<const int64_t>;

struct PassOptions {
  bool fp32 = false;
  bool tune = false;
  bool time_launches = false;
  bool check_memory = false;
  bool wgmma = true;
  bool cooperative_matrix = true;
  int tiling = 0;
  int compute_capability = 0;  // if not 0, an older one to generate for; the kernels are still compiled for the device
  uint32_t frames_in_flight = 3;
  uint64_t memory_budget_bytes = UINT64_MAX;
};

struct ImageBinding {
  VkImageView view = VK_NULL_HANDLE;
  VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
};

// One run of the network: a frame, or one band of it.
struct Run {
  Symbols symbols;
  std::span<const PortState> inputs, outputs;
};

// The graphs whose ports are the pass's. They have the same symbols.
struct Signature {
  const Graph& for_inputs;
  const Graph& for_outputs;
};

// Kernels and memory for runs up to some size. The calls that a frame makes allocate nothing, but for launch().
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  virtual ~Workspace() = default;

  virtual uint64_t arena_bytes() const = 0;
  virtual std::vector<const Launch*> launches() const = 0;
  virtual bool fits(Symbols symbols) const = 0;
  // Fails if earlier work has faulted.
  virtual void check_health() const {}

  // For the runs that follow; one binding for each port. No frame in flight may have used `slot`.
  virtual void bind_images(uint32_t slot, std::span<const ImageBinding> inputs,
                           std::span<const ImageBinding> outputs) = 0;
  // The whole run, if the back end does not split the frame.
  virtual void record_before_split(VkCommandBuffer commands, const Run& run) = 0;
  // Once `ready` reaches `value`, runs the network and takes `done` there.
  virtual void launch(const Run& /*run*/, uint64_t /*value*/) {}
  virtual void record_after_split(VkCommandBuffer /*commands*/, const Run& /*run*/) {}

  // After the latest run has finished: checks the guard bytes, and gives each launch's milliseconds (0 if not timed).
  virtual std::vector<double> collect() = 0;
};

// A model compiled for one pass. Thread-safe.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual Signature signature() const = 0;
  virtual uint64_t weight_bytes() const = 0;
  // Null if the back end does not split the frame.
  virtual const Timelines* timelines() const = 0;
  // Whether a workspace for these sizes stays within the memory budget and the device's limits.
  virtual bool can_hold(Symbols symbols) const = 0;
  virtual std::unique_ptr<Workspace> reserve(Symbols symbols) const = 0;
};

}  // namespace tensorpass
