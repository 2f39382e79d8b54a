// Where a program leaves the host's command buffer.
#pragma once

#include <vector>

#include "backends/detour.h"

namespace tensorpass {

struct Split {
  LaunchRange launches;
  bool on_cpu = false;  // otherwise on the CUDA stream
};

// In order. Neighbouring launches on the stream share a split. CudaRoute::Stream always splits, so that the protocol
// which a host has asked for does not depend on what is in the network.
std::vector<Split> find_splits(const Program& program, CudaRoute route);

}  // namespace tensorpass
