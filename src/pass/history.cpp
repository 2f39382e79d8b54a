// Allocates history, and tells each frame whether it may be used.
#include "pass/history.h"

#include <algorithm>

namespace tensorpass {

std::span<const float> Continuity::advance(Symbols symbols, const FrameBindings& frame) {
  const bool follows = has_last_ && !frame.reset && std::ranges::equal(symbols, last_symbols_);
  moment_[kHistoryIsValid] = follows ? 1 : 0;
  moment_[kJitterChangeX] = frame.jitter[0] - last_jitter_[0];
  moment_[kJitterChangeY] = frame.jitter[1] - last_jitter_[1];
  has_last_ = true;
  std::ranges::copy(symbols, last_symbols_.begin());
  last_jitter_ = frame.jitter;
  return moment_;
}

History::History(const VulkanDevice& device, const Build& build, Symbols largest) : continuity_(largest.size()) {
  const Graph& graph = build.graph();
  for (const Port& port : std::span(graph.outputs).subspan(build.model->outputs().size())) {
    const auto bytes = static_cast<uint64_t>(4 * element_count(graph[port.value].shape).evaluate(largest));
    buffers_.emplace_back(device, bytes, MemoryKind::Device);
  }
}

uint64_t History::bytes() const {
  uint64_t total = 0;
  for (const DeviceBuffer& buffer : buffers_) total += buffer.bytes();
  return total;
}

void History::bind(Symbols symbols, const FrameBindings& frame, PortStates& states) {
  if (buffers_.empty()) return;
  for (size_t index = 0; index < buffers_.size(); ++index) {
    states.inputs[frame.inputs.size() + index].address = buffers_[index].address();
    states.outputs[frame.outputs.size() + index].address = buffers_[index].address();
  }
  states.inputs.back().values = continuity_.advance(symbols, frame);
}

}  // namespace tensorpass
