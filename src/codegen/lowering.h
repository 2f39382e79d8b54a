// Turns "this value at these coordinates" into scalar code, through every node that is not stored.
#pragma once

#include <functional>

#include "codegen/access.h"

namespace tensorpass::compiler {

// Where an index map reads its input, and whether it does; if not, a Pad gives its constant.
struct Mapped {
  Coords at;
  Expr inside;
};

class Lowering {
 public:
  Lowering(KernelFrame& frame, Code& code, bool whole_cells)
      : access(frame, code, whole_cells), frame_(frame), code_(code) {}

  Access access;
  // Gives the step's anchor.
  std::function<Expr(const Coords&)> anchor;

  Expr value(ValueId id, const Coords& at);
  // An input of a node that broadcasts it, at the node's coordinates.
  Expr broadcast(ValueId id, Coords at);
  // For a node with one input that only moves elements.
  Mapped map(const Node& node, Coords at);

 private:
  Expr compute(ValueId id, const Coords& at);
  Expr elementwise(const Node& node, ScalarOp op, const Coords& at);
  Expr concat(const Node& node, int axis, const Coords& at);
  Expr gather(const Node& node, const Coords& at);
  Expr pool(const Node& node, const op::Pool& pool, const Coords& at);
  Mapped pad(const Node& node, const op::Pad& pad, Coords at);
  Coords reshape(const Shape& from, const Shape& to, const Coords& at);

  KernelFrame& frame_;
  Code& code_;
  std::map<std::vector<int>, Expr> known_;
};

Expr literal(Code& code, Type type, float value);

}  // namespace tensorpass::compiler
