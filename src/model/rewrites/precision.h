// Finds the values that fp16 would spoil.
#pragma once

#include "model/graph.h"

namespace tensorpass {

// Sets Node::fp32 on statistics, on coordinates and on what decides a quantiser's steps.
void mark_fp32(Graph& graph);

}  // namespace tensorpass
