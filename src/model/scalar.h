// The scalar operations that elementwise nodes and epilogues are made of.
#pragma once

#include <cstdint>

#include "model/tensor.h"

namespace tensorpass {

// Operands have one type, which the result has too, unless a comment says otherwise.
enum class ScalarOp : uint8_t {
  // Float or Int.
  Add,
  Subtract,
  Multiply,
  Divide,  // Int: rounds toward zero, and a zero divisor gives 0
  Min,
  Max,
  Negate,
  Abs,
  // Int.
  FloorDivide,  // a zero divisor gives 0
  // Float.
  Power,  // as C's powf, negative bases included
  Exp,
  Log,
  Sqrt,
  Sin,
  Cos,
  Atan,
  Tanh,
  Sigmoid,
  Erf,
  Floor,
  Round,  // to nearest even
  IsNan,  // gives Bool
  // Any type; give Bool.
  Less,
  LessOrEqual,
  Equal,
  // Bool.
  And,
  Or,
  Not,
  // (Bool, a, b): a where the condition holds, else b. The other value has no effect, even if it is NaN.
  Select,
  // From any other type. ToInt rounds toward zero.
  ToFloat,
  ToInt,
  // Between two Floats and an Int that holds them as halves, the first in the low bits.
  PackHalves,
  LowHalf,
  HighHalf,
  // A user's function of any number of Floats.
  Function,
};

int operand_count(ScalarOp op);
// `operand` is the type of the last operand.
Type result_type(ScalarOp op, Type operand);

// The reference for every back end. A Bool is 0 or 1, and unused operands are ignored. The conversions return their
// operand, rounded by ToInt; the caller changes its type.
float apply(ScalarOp op, float a, float b = 0, float c = 0);
int64_t apply(ScalarOp op, int64_t a, int64_t b = 0, int64_t c = 0);

}  // namespace tensorpass
