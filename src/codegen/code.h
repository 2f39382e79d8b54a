// Straight-line scalar code, simplified as it is built, and printed in the subset that GLSL and CUDA share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/scalar.h"

namespace tensorpass::compiler {

// Word is 32 bits with no meaning, and Cell is four of them.
enum class ExprType : uint8_t { Float, Int, Bool, Word, Cell, Pointer };

class Code;

struct Expr {
  Code* code = nullptr;
  int id = 0;

  std::optional<int64_t> constant() const;  // of an Int or a Bool
};

// The values that an Int can take.
struct Range {
  int64_t low = INT32_MIN, high = INT32_MAX;
};

inline constexpr Range kNotNegative{0, INT32_MAX};

// Equal expressions are one expression. Ints are kept as sums of multiples with known ranges, so that index arithmetic
// such as (8 * plane + 3) / 8 cancels, and the eight channels of a cell turn out to be one load.
class Code {
 public:
  Code() = default;
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  Expr integer(int64_t value);  // saturates to 32 bits
  Expr real(float value);
  Expr boolean(bool value);
  // `text` names something that the surrounding kernel declares.
  Expr variable(std::string text, ExprType type = ExprType::Int, Range range = {});
  // A variable that changes in the loop that print_hoisted() takes code out of.
  Expr varying(std::string text, ExprType type, Range range = {});
  Expr apply(ScalarOp op, const std::vector<Expr>& operands);
  // A pure function of the prelude, or any other text with {0}, {1}... for the operands.
  Expr call(std::string pattern, ExprType type, const std::vector<Expr>& operands, Range range = {});
  Expr remainder(Expr dividend, Expr divisor);  // of a floor division by a positive divisor

  // Statements are printed in order, after every expression.
  void statement(std::string pattern, const std::vector<Expr>& operands);
  std::string print() const;
  // The expressions that do not vary, and the rest of the code.
  std::pair<std::string, std::string> print_hoisted() const;

  ExprType type(Expr expr) const { return nodes_[expr.id].type; }
  Range range(Expr expr) const { return nodes_[expr.id].range; }
  std::optional<int64_t> constant(Expr expr) const;

 private:
  struct Sum {
    std::map<int, int64_t> terms;  // a factor by expression
    int64_t constant = 0;
  };
  struct Node {
    std::string pattern;
    std::vector<int> operands;
    ExprType type = ExprType::Int;
    Range range;
    std::optional<Sum> sum;
    bool varies = false;
  };

  Sum sum_of(Expr expr) const;
  Range range_of(const Sum& sum) const;
  Expr make_sum(Sum sum);
  Expr add(Expr a, Expr b, int64_t b_factor);
  Expr multiply(Expr a, Expr b);
  Expr floor_divide(Expr a, Expr b);
  Expr less(Expr a, Expr b);
  Expr extreme(ScalarOp op, Expr a, Expr b);
  std::optional<Expr> simplify_int(ScalarOp op, const std::vector<Expr>& operands);
  std::optional<Expr> simplify_logic(ScalarOp op, const std::vector<Expr>& operands);
  std::string format(const Node& node) const;

  std::vector<Node> nodes_;
  std::map<std::pair<std::string, std::vector<int>>, int> known_;
  std::vector<Node> statements_;
};

// An Int operand, which may be a number.
struct IntOperand {
  IntOperand(Expr value) : expr(value) {}       // NOLINT(google-explicit-constructor)
  IntOperand(int64_t value) : number(value) {}  // NOLINT(google-explicit-constructor)
  Expr expr;
  int64_t number = 0;
};

Expr operator+(Expr a, IntOperand b);
Expr operator-(Expr a, IntOperand b);
Expr operator*(Expr a, IntOperand b);
Expr operator/(Expr a, IntOperand b);  // rounds down
Expr operator%(Expr a, IntOperand b);
Expr operator<(Expr a, IntOperand b);
Expr operator&(Expr a, Expr b);  // of Bools
Expr select(Expr condition, Expr a, Expr b);
Expr within(Expr index, Expr extent);  // 0 <= index < extent
Expr clamp_index(Expr index, Expr extent);

}  // namespace tensorpass::compiler
