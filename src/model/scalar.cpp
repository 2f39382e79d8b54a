// Evaluates scalar operations on the host.
#include "model/scalar.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
namespace tensorpass {
namespace {

// Integers wrap, which signed arithmetic may not.
int64_t wrapping_subtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

int64_t divide(int64_t a, int64_t b, bool round_down) {
  if (b == 0) return 0;
  if (b == -1) return wrapping_subtract(0, a);
  return a / b - (round_down && a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace

int operand_count(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case Select: return 3;
    case Add:
    case Subtract:
    case Multiply:
    case Divide:
    case Min:
    case Max:
    case FloorDivide:
    case Power:
    case Less:
    case LessOrEqual:
    case Equal:
    case PackHalves:
    case And:
    case Or: return 2;
    default: return 1;
  }
}

Type result_type(ScalarOp op, Type operand) {
  using enum ScalarOp;
  switch (op) {
    case IsNan:
    case Less:
    case LessOrEqual:
    case Equal: return Type::Bool;
    case LowHalf:
    case HighHalf:
    case ToFloat: return Type::Float;
    case PackHalves:
    case ToInt: return Type::Int;
    default: return operand;
  }
}

float apply(ScalarOp op, float a, float b, float c) {
  using enum ScalarOp;
  switch (op) {
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case Divide: return a / b;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Negate: return -a;
    case Abs: return std::abs(a);
    case Power: return std::pow(a, b);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Sqrt: return std::sqrt(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Atan: return std::atan(a);
    case Tanh: return std::tanh(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Erf: return std::erf(a);
    case Floor: return std::floor(a);
    case Round: return std::nearbyint(a);
    case IsNan: return static_cast<float>(std::isnan(a));
    case Less: return static_cast<float>(a < b);
    case LessOrEqual: return static_cast<float>(a <= b);
    case Equal: return static_cast<float>(a == b);
    case Select: return a != 0 ? b : c;
    case ToInt: return std::trunc(a);
    default: fail(ErrorCode::Internal, "scalar operation {} does not take floats", static_cast<int>(op));
  }
}

int64_t apply(ScalarOp op, int64_t a, int64_t b, int64_t c) {
  using enum ScalarOp;
  switch (op) {
    case Add: return wrapping_subtract(a, wrapping_subtract(0, b));
    case Subtract: return wrapping_subtract(a, b);
    case Multiply: return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case Divide: return divide(a, b, false);
    case FloorDivide: return divide(a, b, true);
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Negate: return wrapping_subtract(0, a);
    case Abs: return a < 0 ? wrapping_subtract(0, a) : a;
    case Less: return static_cast<int64_t>(a < b);
    case LessOrEqual: return static_cast<int64_t>(a <= b);
    case Equal: return static_cast<int64_t>(a == b);
    case And: return a & b;
    case Or: return a | b;
    case Not: return static_cast<int64_t>(a == 0);
    case Select: return a != 0 ? b : c;
    case ToFloat:
    case ToInt: return a;
    default: fail(ErrorCode::Internal, "scalar operation {} does not take integers", static_cast<int>(op));
  }
}

}  // namespace tensorpass
