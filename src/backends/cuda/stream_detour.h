// Runs CUDA kernels and callbacks on a stream in the middle of a frame.
#pragma once

#include <memory>

#include "backends/detour.h"

namespace tensorpass {

// One for each range. They share a stream, and need an arena of MemoryKind::Exported.
std::vector<std::unique_ptr<Detour>> make_stream_detours(const DetourContext& context,
                                                         std::span<const LaunchRange> ranges);

}  // namespace tensorpass
