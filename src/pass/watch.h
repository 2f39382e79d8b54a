// The host's side of the watch: gathers what finished frames have tallied, until the host asks for it.
#pragma once

#include <optional>
#include <vector>

#include "codegen/program.h"
#include "gpu/vulkan/buffer.h"

namespace tensorpass {

// The NaNs and infinities at one port since it was last reported.
struct Sighting {
  const Port* port = nullptr;
  bool is_output = false;
  uint64_t frame = 0;  // the first
  uint32_t place = 0;  // of the first in that frame, as in a Tally
  uint64_t frame_count = 0, count = 0;
};

// Only its constructor allocates, and nothing waits.
class Watch {
 public:
  // `graph` must outlive it. With no device, only note() gives it anything.
  Watch(const VulkanDevice* device, const Graph& graph, uint32_t frames_in_flight);

  // Where a frame's report kernel is to write. The frame `frames_in_flight` before it must have finished.
  uint64_t begin_frame(uint64_t frame);
  // Once all frames have finished.
  void gather_all();
  // `port` counts the inputs and then the outputs.
  void note(size_t port, uint64_t frame, const Tally& tally);

  // The earliest, which is then forgotten.
  std::optional<Sighting> poll();

 private:
  void gather(size_t slot);

  const Graph& graph_;
  size_t slot_bytes_;
  DeviceBuffer slots_;               // the tallies of each frame in flight
  std::vector<uint64_t> frames_;     // by slot
  std::vector<Sighting> sightings_;  // by port
};

}  // namespace tensorpass
