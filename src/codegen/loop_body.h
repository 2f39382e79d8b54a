// The loop of each anchor that does not use tensor cores.
#pragma once

#include <functional>

#include "codegen/lowering.h"

namespace tensorpass::compiler {

struct LoopBody {
  Reduction reduction = Reduction::Sum;
  Dim steps = 0;
  // What step `k` adds to an output element. The elements of one thread share their reads.
  std::function<std::vector<Expr>(Lowering&, Expr k, const Coords& at)> terms;
  bool strided = false;  // neighbouring steps lie far apart, and neighbouring outputs close together
};

LoopBody make_loop_body(KernelFrame& frame, ValueId anchor);

Expr identity(Code& code, Type type, Reduction reduction);

}  // namespace tensorpass::compiler
