// Runs a routine on the CPU in the middle of a frame.
#pragma once

#include <memory>

#include "backends/detour.h"

namespace tensorpass {

// For one launch, whose routine is of the kind Cpu.
std::unique_ptr<Detour> make_cpu_detour(const DetourContext& context, size_t launch);

}  // namespace tensorpass
