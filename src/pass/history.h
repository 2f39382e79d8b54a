// What a pass keeps from one frame to the next.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pass/build.h"

namespace tensorpass {

// Whether a frame follows on from the last. History is never cleared in memory: kernels are told to ignore it.
class Continuity {
 public:
  explicit Continuity(size_t symbol_count) : last_symbols_(symbol_count) {}

  // The MomentValues of the next frame, which live until the next call. Allocates nothing.
  std::span<const float> advance(Symbols symbols, const FrameBindings& frame);
  void reset() { has_last_ = false; }

 private:
  bool has_last_ = false;
  std::vector<int64_t> last_symbols_;
  std::array<float, 2> last_jitter_{};
  std::array<float, kMomentValueCount> moment_{};
};

// A buffer for each of a graph's outputs that is not the host's. One is enough, since a frame reads all its inputs
// before it writes any output.
class History {
 public:
  History(const VulkanDevice& device, const Build& build, Symbols largest);

  uint64_t bytes() const;
  // Fills in the states of the ports that follow the host's.
  void bind(Symbols symbols, const FrameBindings& frame, PortStates& states);
  void reset() { continuity_.reset(); }

 private:
  std::vector<DeviceBuffer> buffers_;
  Continuity continuity_;
};

}  // namespace tensorpass
