// The expression simplifier and printer.
#include "codegen/code.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace tensorpass::compiler {
namespace {

int64_t saturate(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }
int64_t floor_quotient(int64_t a, int64_t b) { return apply(ScalarOp::FloorDivide, a, b); }

std::string int_literal(int64_t value) {
  if (value == INT32_MIN) return "(-2147483647 - 1)";
  return value < 0 ? fmt::format("({})", value) : fmt::format("{}", value);
}

// Names that are not operators are functions of both preludes.
const char* pattern_of(ScalarOp op, ExprType operand) {
  switch (op) {
    case ScalarOp::Add: return "{0} + {1}";
    case ScalarOp::Subtract: return "{0} - {1}";
    case ScalarOp::Multiply: return "{0} * {1}";
    case ScalarOp::Divide: return "divide({0}, {1})";
    case ScalarOp::Min: return "min({0}, {1})";
    case ScalarOp::Max: return "max({0}, {1})";
    case ScalarOp::Negate: return "-{0}";
    case ScalarOp::Abs: return "abs({0})";
    case ScalarOp::FloorDivide: return "floor_divide({0}, {1})";
    case ScalarOp::Power: return "power({0}, {1})";
    case ScalarOp::Exp: return "exponential({0})";
    case ScalarOp::Log: return "logarithm({0})";
    case ScalarOp::Sqrt: return "sqrt({0})";
    case ScalarOp::Sin: return "sine({0})";
    case ScalarOp::Cos: return "cosine({0})";
    case ScalarOp::Atan: return "atan({0})";
    case ScalarOp::Tanh: return "hyperbolic_tangent({0})";
    case ScalarOp::Sigmoid: return "sigmoid({0})";
    case ScalarOp::Function: break;  // only its node knows its name
    case ScalarOp::PackHalves: return "int(pack_halves({0}, {1}))";
    case ScalarOp::LowHalf: return "low_half(uint({0}))";
    case ScalarOp::HighHalf: return "high_half(uint({0}))";
    case ScalarOp::Erf: return "error_function({0})";
    case ScalarOp::Floor: return "floor({0})";
    case ScalarOp::Round: return "round_even({0})";
    case ScalarOp::IsNan: return "is_nan({0})";
    case ScalarOp::Less: return operand == ExprType::Bool ? "!{0} && {1}" : "{0} < {1}";
    case ScalarOp::LessOrEqual: return operand == ExprType::Bool ? "!{0} || {1}" : "{0} <= {1}";
    case ScalarOp::Equal: return "{0} == {1}";
    case ScalarOp::And: return "{0} && {1}";
    case ScalarOp::Or: return "{0} || {1}";
    case ScalarOp::Not: return "!{0}";
    case ScalarOp::Select: return "{0} ? {1} : {2}";
    case ScalarOp::ToFloat: return "float({0})";
    case ScalarOp::ToInt: return "int({0})";
  }
  return "";
}

ExprType result_of(ScalarOp op, ExprType last_operand) {
  switch (op) {
    case ScalarOp::IsNan:
    case ScalarOp::Less:
    case ScalarOp::LessOrEqual:
    case ScalarOp::Equal: return ExprType::Bool;
    case ScalarOp::LowHalf:
    case ScalarOp::HighHalf:
    case ScalarOp::ToFloat: return ExprType::Float;
    case ScalarOp::PackHalves:
    case ScalarOp::ToInt: return ExprType::Int;
    default: return last_operand;
  }
}

Expr operand(Expr other, IntOperand value) { return value.expr.code ? value.expr : other.code->integer(value.number); }

}  // namespace

std::optional<int64_t> Expr::constant() const { return code->constant(*this); }

std::optional<int64_t> Code::constant(Expr expr) const {
  const std::optional<Sum>& sum = nodes_[expr.id].sum;
  return sum && sum->terms.empty() ? std::optional(sum->constant) : std::nullopt;
}

Expr Code::call(std::string pattern, ExprType type, const std::vector<Expr>& operands, Range range) {
  std::vector<int> ids(operands.size());
  std::ranges::transform(operands, ids.begin(), &Expr::id);
  const auto [found, added] = known_.try_emplace({pattern, ids}, static_cast<int>(nodes_.size()));
  if (added) {
    const bool varies = std::ranges::any_of(ids, [&](int id) { return nodes_[id].varies; });
    nodes_.push_back(
        {std::move(pattern), std::move(ids), type, {saturate(range.low), saturate(range.high)}, {}, varies});
  }
  return {this, found->second};
}

Expr Code::variable(std::string text, ExprType type, Range range) {
  if (type == ExprType::Int && range.low == range.high) return integer(range.low);
  return call(std::move(text), type, {}, range);
}

Expr Code::varying(std::string text, ExprType type, Range range) {
  const Expr result = call(std::move(text), type, {}, range);
  nodes_[result.id].varies = true;
  return result;
}

Expr Code::integer(int64_t value) {
  value = saturate(value);
  const Expr result = call(int_literal(value), ExprType::Int, {}, {value, value});
  nodes_[result.id].sum = Sum{.constant = value};
  return result;
}

Expr Code::boolean(bool value) {
  const Expr result = call(value ? "true" : "false", ExprType::Bool, {});
  nodes_[result.id].sum = Sum{.constant = value ? 1 : 0};
  return result;
}

Expr Code::real(float value) {
  const bool printable = value == 0 || std::isnormal(value);
  return call(
      printable ? fmt::format("({:.8e}f)", value) : fmt::format("as_float({:#x}u)", std::bit_cast<uint32_t>(value)),
      ExprType::Float, {});
}

Code::Sum Code::sum_of(Expr expr) const { return nodes_[expr.id].sum.value_or(Sum{.terms = {{expr.id, 1}}}); }

Range Code::range_of(const Sum& sum) const {
  // In doubles, which cannot overflow, and are exact wherever the result is not saturated.
  auto low = static_cast<double>(sum.constant);
  double high = low;
  for (const auto& [id, factor] : sum.terms) {
    const auto a = static_cast<double>(nodes_[id].range.low * factor);
    const auto b = static_cast<double>(nodes_[id].range.high * factor);
    low += std::min(a, b);
    high += std::max(a, b);
  }
  const auto narrow = [](double value) {
    return static_cast<int64_t>(std::clamp<double>(value, INT32_MIN, INT32_MAX));
  };
  return {narrow(low), narrow(high)};
}

Expr Code::make_sum(Sum sum) {
  // Wrap round as the kernel's arithmetic would.
  sum.constant = static_cast<int32_t>(sum.constant);
  for (auto& term : sum.terms) term.second = static_cast<int32_t>(term.second);
  std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
  if (sum.terms.empty()) return integer(sum.constant);

  // A constant or a last term is added to a smaller sum, which neighbouring elements then share.
  Sum rest = sum;
  Expr result;
  if (sum.constant != 0) {
    rest.constant = 0;
    result = call("{0} + " + int_literal(sum.constant), ExprType::Int, {make_sum(rest)}, range_of(sum));
  } else {
    const auto [id, factor] = *sum.terms.rbegin();
    rest.terms.erase(id);
    if (rest.terms.empty() && factor == 1) return {this, id};
    const std::string term = factor == 1 ? "{0}" : "{0} * " + int_literal(factor);
    result = rest.terms.empty() ? call(term, ExprType::Int, {{this, id}}, range_of(sum))
                                : call("{1} + " + term, ExprType::Int, {{this, id}, make_sum(rest)}, range_of(sum));
  }
  nodes_[result.id].sum = std::move(sum);
  return result;
}

Expr Code::add(Expr a, Expr b, int64_t b_factor) {
  Sum sum = sum_of(a);
  const Sum other = sum_of(b);
  for (const auto& [id, factor] : other.terms) sum.terms[id] += factor * b_factor;
  sum.constant += other.constant * b_factor;
  return make_sum(std::move(sum));
}

Expr Code::multiply(Expr a, Expr b) {
  if (const auto factor = constant(b)) return add(integer(0), a, *factor);
  if (const auto factor = constant(a)) return add(integer(0), b, *factor);
  // (y + 1) * pitch is y * pitch + pitch.
  if (const int64_t offset = sum_of(a).constant; offset != 0) return add(multiply(a - offset, b), b, offset);
  const bool natural = range(a).low >= 0 && range(b).low >= 0;
  return call("{0} * {1}", ExprType::Int, {a, b}, natural ? Range{0, range(a).high * range(b).high} : Range{});
}

Expr Code::floor_divide(Expr a, Expr b) {
  const int64_t divisor = constant(b).value_or(0);
  if (divisor <= 0) {
    const bool natural = range(a).low >= 0 && range(b).low >= 0;
    return natural ? call("divide_naturals({0}, {1})", ExprType::Int, {a, b}, {0, range(a).high})
                   : call("floor_divide({0}, {1})", ExprType::Int, {a, b});
  }
  // Whole multiples of the divisor come out of the division.
  const Sum sum = sum_of(a);
  Sum whole{.constant = floor_quotient(sum.constant, divisor)};
  Sum rest{.constant = sum.constant - whole.constant * divisor};
  for (const auto& [id, factor] : sum.terms) {
    if (factor % divisor == 0) {
      whole.terms[id] = factor / divisor;
    } else {
      rest.terms[id] = factor;
    }
  }
  const Range dividend = range_of(rest);
  const Range quotient{floor_quotient(dividend.low, divisor), floor_quotient(dividend.high, divisor)};
  if (quotient.low == quotient.high) return make_sum(whole) + quotient.low;

  const auto bits = static_cast<uint64_t>(divisor);
  const std::string pattern = std::has_single_bit(bits) ? fmt::format("{{0}} >> {}", std::countr_zero(bits))
                              : dividend.low >= 0       ? fmt::format("divide_naturals({{0}}, {})", divisor)
                                                        : fmt::format("floor_divide({{0}}, {})", divisor);
  return make_sum(whole) + call(pattern, ExprType::Int, {make_sum(rest)}, quotient);
}

Expr Code::remainder(Expr dividend, Expr divisor) {
  const Expr difference = dividend - floor_divide(dividend, divisor) * divisor;
  if (!constant(divisor)) return call("{0}", ExprType::Int, {difference}, kNotNegative);
  const Range own = range(difference);
  if (own.low >= 0 && own.high < range(divisor).high) return difference;
  // As a term of its own, so that later sums know its range.
  return call("{0}", ExprType::Int, {difference}, {0, range(divisor).high - 1});
}

Expr Code::less(Expr a, Expr b) {
  if (range(a).high < range(b).low) return boolean(true);
  if (range(a).low >= range(b).high) return boolean(false);
  Sum sum = sum_of(a);
  const auto bound = constant(b);
  if (!bound || saturate(*bound - sum.constant) != *bound - sum.constant)
    return call("{0} < {1}", ExprType::Bool, {a, b});
  // 8 * plane + 3 < 12 is plane < 2, which the other channels of the plane share.
  int64_t common = 0;
  for (const auto& term : sum.terms) common = std::gcd(common, term.second);
  for (auto& term : sum.terms) term.second /= common;
  const int64_t limit = -floor_quotient(std::exchange(sum.constant, 0) - *bound, common);
  return call("{0} < {1}", ExprType::Bool, {make_sum(sum), integer(limit)});
}

Expr Code::extreme(ScalarOp op, Expr a, Expr b) {
  const Range x = range(a);
  const Range y = range(b);
  const bool least = op == ScalarOp::Min;
  if (x.high <= y.low) return least ? a : b;
  if (y.high <= x.low) return least ? b : a;
  return call(pattern_of(op, ExprType::Int), ExprType::Int, {a, b},
              least ? Range{std::min(x.low, y.low), std::min(x.high, y.high)}
                    : Range{std::max(x.low, y.low), std::max(x.high, y.high)});
}

std::optional<Expr> Code::simplify_int(ScalarOp op, const std::vector<Expr>& operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  switch (op) {
    case ScalarOp::Add: return add(a, b, 1);
    case ScalarOp::Subtract: return add(a, b, -1);
    case ScalarOp::Negate: return add(integer(0), a, -1);
    case ScalarOp::Multiply: return multiply(a, b);
    case ScalarOp::FloorDivide: return floor_divide(a, b);
    case ScalarOp::Min:
    case ScalarOp::Max: return extreme(op, a, b);
    case ScalarOp::Less: return less(a, b);
    case ScalarOp::LessOrEqual: return apply(ScalarOp::Not, {less(b, a)});
    case ScalarOp::Divide:
      if (range(a).low >= 0 && range(b).low >= 0) return floor_divide(a, b);
      return std::nullopt;
    case ScalarOp::Equal:
      if (range(a).high < range(b).low || range(b).high < range(a).low) return boolean(false);
      return a.id == b.id ? std::optional(boolean(true)) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Expr> Code::simplify_logic(ScalarOp op, const std::vector<Expr>& operands) {
  const std::optional<int64_t> first = constant(operands[0]);
  if (op == ScalarOp::Not && first) return boolean(*first == 0);
  if (op == ScalarOp::Select) {
    const Expr a = operands[1];
    const Expr b = operands[2];
    if (first || a.id == b.id) return first == 0 ? b : a;
    return call(pattern_of(op, type(a)), type(a), operands,
                {std::min(range(a).low, range(b).low), std::max(range(a).high, range(b).high)});
  }
  if (op != ScalarOp::And && op != ScalarOp::Or) return std::nullopt;
  const int64_t neutral = op == ScalarOp::And ? 1 : 0;
  for (const size_t side : {0U, 1U}) {
    if (const auto value = constant(operands[side])) return operands[*value == neutral ? 1 - side : side];
  }
  return std::nullopt;
}

Expr Code::apply(ScalarOp op, const std::vector<Expr>& operands) {
  const ExprType first = type(operands.front());
  std::optional<Expr> simpler;
  if (first == ExprType::Int) simpler = simplify_int(op, operands);
  if (first == ExprType::Bool) simpler = simplify_logic(op, operands);
  return simpler ? *simpler : call(pattern_of(op, first), result_of(op, type(operands.back())), operands);
}

void Code::statement(std::string pattern, const std::vector<Expr>& operands) {
  Node node{.pattern = std::move(pattern)};
  for (const Expr expr : operands) node.operands.push_back(expr.id);
  statements_.push_back(std::move(node));
}

std::string Code::format(const Node& node) const {
  fmt::dynamic_format_arg_store<fmt::format_context> names;
  for (const int id : node.operands) {
    names.push_back(nodes_[id].operands.empty() ? nodes_[id].pattern : fmt::format("t{}", id));
  }
  return fmt::vformat(node.pattern, names);
}

std::string Code::print() const {
  const auto [fixed, rest] = print_hoisted();
  return fixed + rest;
}

std::pair<std::string, std::string> Code::print_hoisted() const {
  constexpr std::array kTypeNames{"float", "int", "bool", "uint", "Cell", "Pointer"};
  std::vector<bool> used(nodes_.size());
  for (const Node& statement : statements_) {
    for (const int id : statement.operands) used[id] = true;
  }
  for (size_t id = nodes_.size(); id-- > 0;) {
    if (!used[id]) continue;
    for (const int input : nodes_[id].operands) used[input] = true;
  }
  std::string fixed;
  std::string rest;
  for (size_t id = 0; id < nodes_.size(); ++id) {
    const Node& node = nodes_[id];
    if (!used[id] || node.operands.empty()) continue;
    (node.varies ? rest : fixed) +=
        fmt::format("{} t{} = {};\n", kTypeNames[static_cast<size_t>(node.type)], id, format(node));
  }
  for (const Node& statement : statements_) rest += format(statement) + ";\n";
  return {fixed, rest};
}

Expr operator+(Expr a, IntOperand b) { return a.code->apply(ScalarOp::Add, {a, operand(a, b)}); }
Expr operator-(Expr a, IntOperand b) { return a.code->apply(ScalarOp::Subtract, {a, operand(a, b)}); }
Expr operator*(Expr a, IntOperand b) { return a.code->apply(ScalarOp::Multiply, {a, operand(a, b)}); }
Expr operator/(Expr a, IntOperand b) { return a.code->apply(ScalarOp::FloorDivide, {a, operand(a, b)}); }
Expr operator%(Expr a, IntOperand b) { return a.code->remainder(a, operand(a, b)); }
Expr operator<(Expr a, IntOperand b) { return a.code->apply(ScalarOp::Less, {a, operand(a, b)}); }
Expr operator&(Expr a, Expr b) { return a.code->apply(ScalarOp::And, {a, b}); }

Expr select(Expr condition, Expr a, Expr b) { return a.code->apply(ScalarOp::Select, {condition, a, b}); }

Expr within(Expr index, Expr extent) {
  Code& code = *index.code;
  if (code.range(index).low >= 0) return index < extent;
  return code.range(index).high < 0 ? code.boolean(false)
                                    : code.call("uint({0}) < uint({1})", ExprType::Bool, {index, extent});
}

Expr clamp_index(Expr index, Expr extent) {
  Code& code = *index.code;
  return code.apply(ScalarOp::Max, {code.apply(ScalarOp::Min, {index, extent - 1}), code.integer(0)});
}

}  // namespace tensorpass::compiler
