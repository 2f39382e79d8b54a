// The watch: how a program notices NaNs and infinities at its ports, at almost no cost to a frame that has none.
//
// The kernels that read and write ports test what passes through them anyway. Two small launches follow: one counts in
// the inputs that were found wanting, before an output can overwrite them, and one hands the tallies to the host.
#pragma once

#include <span>
#include <vector>

#include "codegen/kernel_frame.h"

namespace tensorpass::compiler {

// These watch and sanitise a port's floats as Plan::watch says, and give the values to use in their place.
Expr watch_read(KernelFrame& frame, int port, Expr value, Expr channel);
std::vector<Expr> watch_write(KernelFrame& frame, int port, std::vector<Expr> values, Expr place, Expr enabled);

// A texel's place, for a Tally.
Expr texel_place(Expr x, Expr y);

std::vector<int> watched_inputs(const Graph& graph, const PortWatch& watch);
// For a few of those: each takes up to five arguments.
KernelText generate_counting_kernel(KernelFrame& frame, std::span<const int> ports);
KernelText generate_report_kernel(KernelFrame& frame);

}  // namespace tensorpass::compiler
