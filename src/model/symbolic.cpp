// Evaluates small tensors whose elements are exact fractions of extents.
#include "model/symbolic.h"

#include <cmath>
#include <numeric>

#include "model/builder.h"
#include "model/interpreter.h"
#include "model/node_kinds.h"

namespace tensorpass {
namespace {

using Elements = std::vector<Ratio>;

constexpr int64_t kMaxDenominator = int64_t{1} << 24;

Ratio reduced(const Dim& numerator, const Dim& denominator) {
  const Dim quotient = floor_div(numerator, denominator);
  return quotient * denominator == numerator ? Ratio{quotient} : Ratio{numerator, denominator};
}

// 1 where `value` is positive, else 0.
Dim is_positive(const GraphBuilder& builder, const Dim& value) {
  if (builder.proves_at_least(value, 1)) return 1;
  return min(max(value, 0), 1);
}

Dim truncated(const GraphBuilder& builder, const Ratio& x) {
  if (x.denominator == 1 || builder.proves_at_least(x.numerator, 0)) return floor_div(x.numerator, x.denominator);
  return floor_div(max(x.numerator, 0), x.denominator) - floor_div(max(0 - x.numerator, 0), x.denominator);
}

std::optional<Ratio> quotient(const GraphBuilder& builder, const Ratio& a, const Ratio& b) {
  const Dim numerator = a.numerator * b.denominator;
  const Dim denominator = a.denominator * b.numerator;
  if (known_at_least(-1, denominator)) return reduced(0 - numerator, 0 - denominator);
  if (builder.proves_at_least(denominator, 1)) return reduced(numerator, denominator);
  // A divisor such as floor(h / 2) is an extent of some tensor, and so is not zero.
  if (!denominator.constant() && builder.proves_at_least(denominator, 0)) return reduced(numerator, denominator);
  return std::nullopt;
}

Dim rounded_to_even(const Ratio& x) {
  const Dim twice = x.denominator * 2;
  const Dim half_up = floor_div(x.numerator * 2 + x.denominator, twice);
  const Dim half_down = ceil_div(x.numerator * 2 - x.denominator, twice);
  return half_up - (half_up - half_down) * (half_up - floor_div(half_up, 2) * 2);
}

std::optional<Ratio> apply_unary(const GraphBuilder& builder, ScalarOp op, const Ratio& x) {
  using enum ScalarOp;
  switch (op) {
    case Negate: return Ratio{0 - x.numerator, x.denominator};
    case Abs: return Ratio{max(x.numerator, 0 - x.numerator), x.denominator};
    case Floor: return Ratio{floor_div(x.numerator, x.denominator)};
    case Round: return Ratio{rounded_to_even(x)};
    case Not: return Ratio{1 - x.numerator};
    case ToFloat: return x;
    case ToInt: return Ratio{truncated(builder, x)};
    default: return std::nullopt;
  }
}

std::optional<Ratio> apply_binary(const GraphBuilder& builder, ScalarOp op, Type type, const Ratio& a, const Ratio& b) {
  using enum ScalarOp;
  const bool alike = a.denominator == b.denominator;
  const Dim common = alike ? a.denominator : a.denominator * b.denominator;
  const Dim x = alike ? a.numerator : a.numerator * b.denominator;
  const Dim y = alike ? b.numerator : b.numerator * a.denominator;
  switch (op) {
    case Add: return reduced(x + y, common);
    case Subtract: return reduced(x - y, common);
    case And:
    case Multiply: return reduced(a.numerator * b.numerator, a.denominator * b.denominator);
    case Divide: {
      const auto exact = quotient(builder, a, b);
      return exact && type == Type::Int ? Ratio{truncated(builder, *exact)} : exact;
    }
    case FloorDivide: return Ratio{floor_div(x, y)};
    case Min: return reduced(min(x, y), common);
    case Or:
    case Max: return reduced(max(x, y), common);
    case Less: return Ratio{is_positive(builder, y - x)};
    case LessOrEqual: return Ratio{is_positive(builder, y - x + 1)};
    case Equal: return Ratio{is_positive(builder, y - x + 1) * is_positive(builder, x - y + 1)};
    default: return std::nullopt;
  }
}

std::optional<Ratio> choose(const Ratio& condition, const Ratio& a, const Ratio& b) {
  if (condition.numerator.constant()) return condition.numerator == 0 ? b : a;
  if (a.denominator != b.denominator) return std::nullopt;
  return Ratio{b.numerator + condition.numerator * (a.numerator - b.numerator), a.denominator};
}

// A tensor whose elements are their own positions, counted from `first`.
Tensor positions(const Node& node, size_t first) {
  Tensor tensor{Type::Int, evaluate(node.shape, {}), {}, {}};
  tensor.ints.resize(static_cast<size_t>(element_count(node.shape).evaluate({})));
  std::iota(tensor.ints.begin(), tensor.ints.end(), static_cast<int64_t>(first));
  return tensor;
}

// Lets the interpreter move positions, to learn where an operation that only moves elements takes each from.
std::optional<Elements> rearrange(const Op& op, const Shape& shape, const std::vector<const Node*>& inputs,
                                  const std::vector<Elements>& elements) {
  Elements pool;
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors.push_back(positions(*inputs[i], pool.size()));
    pool.insert(pool.end(), elements[i].begin(), elements[i].end());
    if (i == 0 || !std::holds_alternative<op::Gather>(op)) continue;
    const auto* index = inputs[i]->as<op::Constant>();
    if (index == nullptr) return std::nullopt;
    tensors.back() = *index->tensor;
  }
  std::vector<const Tensor*> pointers;
  pointers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  Elements result;
  for (const int64_t position : evaluate_node({op, {}, Type::Int, shape}, pointers, {}).ints) {
    result.push_back(pool[static_cast<size_t>(position)]);
  }
  return result;
}

std::optional<Elements> map_elements(const GraphBuilder& builder, const Node& node,
                                     const std::vector<const Node*>& inputs, const std::vector<Elements>& elements) {
  std::vector<Elements> full;
  for (size_t i = 0; i < inputs.size(); ++i) {
    full.push_back(rearrange(op::Broadcast{}, node.shape, {inputs[i]}, {elements[i]}).value_or(Elements{}));
  }
  const ScalarOp op = node.as<op::Elementwise>()->op;
  Elements result;
  for (size_t i = 0; i < full[0].size(); ++i) {
    std::optional<Ratio> element;
    switch (full.size()) {
      case 1: element = apply_unary(builder, op, full[0][i]); break;
      case 2: element = apply_binary(builder, op, node.type, full[0][i], full[1][i]); break;
      default: element = choose(full[0][i], full[1][i], full[2][i]);
    }
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

std::optional<Elements> reduce_all(const GraphBuilder& builder, const Node& node, const Elements& elements) {
  if (element_count(node.shape) != 1 || elements.empty()) return std::nullopt;
  const ScalarOp op = scalar_op(node.as<op::Reduce>()->reduction);
  std::optional<Ratio> total = elements[0];
  for (size_t i = 1; i < elements.size() && total; ++i)
    total = apply_binary(builder, op, node.type, *total, elements[i]);
  return total ? std::optional(Elements{*total}) : std::nullopt;
}

}  // namespace

std::optional<Ratio> to_ratio(float value) {
  if (!(std::abs(value) < 0x1p40F)) return std::nullopt;
  // The convergents of the continued fraction, each with the one before it.
  std::array<int64_t, 2> numerator{1, 0};
  std::array<int64_t, 2> denominator{0, 1};
  for (double rest = std::abs(value); rest < 0x1p40;) {
    const auto whole = static_cast<int64_t>(rest);
    if (whole > kMaxDenominator && denominator[0] != 0) break;
    denominator = {whole * denominator[0] + denominator[1], denominator[0]};
    if (denominator[0] > kMaxDenominator) break;
    numerator = {whole * numerator[0] + numerator[1], numerator[0]};
    if (static_cast<float>(static_cast<double>(numerator[0]) / static_cast<double>(denominator[0])) ==
        std::abs(value)) {
      return Ratio{value < 0 ? -numerator[0] : numerator[0], denominator[0]};
    }
    rest = 1 / (rest - static_cast<double>(whole));
  }
  return std::nullopt;
}

std::optional<Elements> evaluate_symbolic(const GraphBuilder& builder, const Node& node,
                                          const std::vector<const Node*>& inputs,
                                          const std::vector<Elements>& elements) {
  if (node.as<op::Elementwise>() != nullptr) return map_elements(builder, node, inputs, elements);
  if (node.as<op::Reduce>() != nullptr) return reduce_all(builder, node, elements[0]);
  if (is_any<op::Slice, op::Concat, op::Transpose, op::Reshape, op::Broadcast, op::Gather>(node)) {
    return rearrange(node.op, node.shape, inputs, elements);
  }
  return std::nullopt;
}

}  // namespace tensorpass
