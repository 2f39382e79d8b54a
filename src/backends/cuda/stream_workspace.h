// The `cuda-interop` back end's workspace: the Network stage runs on a CUDA stream, over an exported arena.
#pragma once

#include <memory>

#include "backends/vulkan/program_workspace.h"

namespace tensorpass {

// `timelines` must be exported, and outlive the workspace.
std::unique_ptr<ProgramWorkspace> make_stream_workspace(const Platform& platform,
                                                        const std::shared_ptr<const LoadedProgram>& loaded,
                                                        Symbols largest, const PassOptions& options,
                                                        const Timelines& timelines);

}  // namespace tensorpass
