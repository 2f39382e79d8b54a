// Puts a user's code into kernels, and traces the compiler's complaints back to their files.
#pragma once

#include <set>

#include "base/error.h"
#include "codegen/kernel_frame.h"
#include "model/routine.h"

namespace tensorpass::compiler {

// The arguments of a Call's launch: the offset of each of Step::tensors, then the values of the parameters.
std::vector<Argument> call_arguments(const Graph& graph, const Step& step);

// For a Call of a kernel. Adds the extents that the kernel needs to `arguments`.
KernelText generate_user_kernel(const op::Call& call, std::vector<Argument>& arguments);

// Defines a pointwise function of `operand_count` floats, under the name that function_name gives.
// `taken` has the global names of the kernel's earlier functions, and gets this one's.
std::string define_function(const Routine& function, size_t operand_count, std::set<std::string>& taken);
std::string function_name(const Routine& function);

// Throws the error again. A compiler's message that names one of the graph's files becomes InvalidInput, with users'
// paths in place of their marks.
[[noreturn]] void rethrow_for_user(const Graph& graph, const Error& error);

}  // namespace tensorpass::compiler
