// Kernels on the loop core: maps, reductions, matrix products and direct convolutions.
#pragma once

#include "codegen/kernel_frame.h"

namespace tensorpass::compiler {

// A long loop with few outputs would leave most of the GPU idle. It is split into parts, whose results a first kernel
// leaves in `scratch`, and a second one combines.
struct LoopSplit {
  int parts = 1;
  StorageId scratch = 0;
  bool combining = false;
};

// How many parts suit the step: 1 for no split.
int loop_parts(const Graph& graph, const Plan& plan, const Step& step);
Storage scratch_storage(const Graph& graph, const Step& step, int parts);

KernelText generate_loop_kernel(KernelFrame& frame, const LoopSplit& split);

}  // namespace tensorpass::compiler
