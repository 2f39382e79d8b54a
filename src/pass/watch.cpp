// Reads a slot of tallies only once the host has promised that its frame is over.
#include "pass/watch.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tensorpass {

Watch::Watch(const VulkanDevice* device, const Graph& graph, uint32_t frames_in_flight)
    : graph_(graph), slot_bytes_(tally_bytes(graph)), sightings_(graph.inputs.size() + graph.outputs.size()) {
  if (device == nullptr) return;
  frames_.resize(frames_in_flight);
  slots_ = DeviceBuffer(*device, slot_bytes_ * frames_in_flight, MemoryKind::Host);
  std::memset(slots_.mapped(), 0, slot_bytes_ * frames_in_flight);
}

uint64_t Watch::begin_frame(uint64_t frame) {
  if (frames_.empty()) return 0;
  const size_t slot = frame % frames_.size();
  gather(slot);
  frames_[slot] = frame;
  return slots_.address() + slot * slot_bytes_;
}

void Watch::gather_all() {
  for (size_t slot = 0; slot < frames_.size(); ++slot) gather(slot);
}

void Watch::gather(size_t slot) {
  Tally* const tallies = reinterpret_cast<Tally*>(slots_.mapped() + slot * slot_bytes_) + 1;
  for (size_t port = 0; port < sightings_.size(); ++port) {
    if (tallies[port].count != 0) note(port, frames_[slot], std::exchange(tallies[port], {}));
  }
}

void Watch::note(size_t port, uint64_t frame, const Tally& tally) {
  if (tally.count == 0) return;
  Sighting& seen = sightings_[port];
  if (seen.port == nullptr || frame < seen.frame) {
    seen.is_output = port >= graph_.inputs.size();
    seen.port = seen.is_output ? &graph_.outputs[port - graph_.inputs.size()] : &graph_.inputs[port];
    seen.frame = frame;
    seen.place = ~tally.inverted_place;
  }
  ++seen.frame_count;
  seen.count += tally.count;
}

std::optional<Sighting> Watch::poll() {
  const auto earliest = std::ranges::min_element(
      sightings_, {}, [](const Sighting& seen) { return seen.port != nullptr ? seen.frame : UINT64_MAX; });
  if (earliest == sightings_.end() || earliest->port == nullptr) return std::nullopt;
  return std::exchange(*earliest, {});
}

}  // namespace tensorpass
