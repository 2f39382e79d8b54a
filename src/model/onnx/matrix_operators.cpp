// Lowers matrix products, Einsum and attention.
#include <algorithm>
#include <cmath>
#include <limits>

#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

Value transposed_matrices(Value x) {
  std::vector<int> order = axes_from(0, x.rank());
  std::swap(order[static_cast<size_t>(normalize_axis(-2, x.rank()))], order.back());
  return transpose(x, order);
}

Value float_input(const Call& call, size_t index) {
  if (call.input(index).type() != Type::Float) fail(ErrorCode::Unsupported, "it multiplies integer matrices");
  return call.input(index);
}

void lower_matmul(Call& call) {
  const Value a = float_input(call, 0);
  const Value b = float_input(call, 1);
  const Value product = matmul(a.rank() == 1 ? with_rank(a, 2) : a, b.rank() == 1 ? reshape(b, {b.dim(0), 1}) : b);
  Shape shape = product.shape();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  call.give(reshape(product, shape));
}

void lower_gemm(Call& call) {
  const Value a = call.flag("transA") ? transposed_matrices(float_input(call, 0)) : float_input(call, 0);
  const Value b = call.flag("transB") ? transposed_matrices(float_input(call, 1)) : float_input(call, 1);
  const Value product = matmul(a, b) * call.real("alpha", 1);
  const float beta = call.real("beta", 1);
  call.give(call.has_input(2) && beta != 0 ? product + call.input(2) * beta : product);
}

// A tensor with one letter for each axis.
struct Labelled {
  Value value;
  std::string labels;

  Shape extents(std::string_view wanted) const {
    Shape shape;
    for (const char label : wanted) shape.push_back(value.shape()[labels.find(label)]);
    return shape;
  }

  // Sums over the axes that are not wanted, and puts the others in order.
  Value arranged(std::string_view wanted) const {
    std::vector<int> order;
    std::vector<int> summed;
    for (const char label : wanted) order.push_back(static_cast<int>(labels.find(label)));
    for (size_t i = 0; i < labels.size(); ++i) {
      if (wanted.find(labels[i]) == std::string::npos) summed.push_back(static_cast<int>(i));
    }
    order.insert(order.end(), summed.begin(), summed.end());
    return reshape(transpose(reduce(value, Reduction::Sum, summed), order), extents(wanted));
  }
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// An ellipsis becomes labels that no equation can hold, counted from the last of its axes.
std::string expand_ellipsis(std::string term, size_t axes) {
  const size_t at = term.find("...");
  if (at == std::string::npos) return term;
  std::string labels;
  for (size_t i = axes; i > 0; --i) labels += static_cast<char>(i);
  return term.replace(at, 3, labels);
}

// Takes the diagonal where a label repeats.
Labelled label_operand(Value x, const std::string& term) {
  const std::string labels = expand_ellipsis(term, std::max(x.shape().size() + 3, term.size()) - term.size());
  if (labels.size() != x.shape().size()) fail(ErrorCode::InvalidInput, "'{}' does not label {} axes", term, x.rank());
  std::string distinct;
  for (const char label : labels) {
    if (!has(distinct, label)) distinct += label;
  }
  if (distinct == labels) return {x, labels};
  std::vector<Value> indices;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto axis = static_cast<int>(distinct.find(labels[i]));
    indices.push_back(x.builder().iota(x.shape()[i], axis, static_cast<int>(distinct.size())));
  }
  return {gather(x, indices), distinct};
}

// `needed` holds the labels that the output or a later operand has.
Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char label : a.labels) {
    if (has(b.labels, label)) (has(needed, label) ? batch : inner) += label;
    if (!has(b.labels, label) && has(needed, label)) rows += label;
  }
  for (const char label : b.labels) {
    if (!has(a.labels, label) && has(needed, label)) columns += label;
  }
  const auto as_matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    Shape shape = x.extents(batch);
    shape.insert(shape.end(), {element_count(x.extents(down)), element_count(x.extents(across))});
    return reshape(x.arranged(batch + down + across), shape);
  };
  const Value product = matmul(as_matrices(a, rows, inner), as_matrices(b, inner, columns));
  Shape shape(product.shape().begin(), product.shape().end() - 2);
  for (const Shape& part : {a.extents(rows), b.extents(columns)}) shape.insert(shape.end(), part.begin(), part.end());
  return {reshape(product, shape), batch + rows + columns};
}

// `all` is the operands' labels, one after another.
std::string einsum_output(const std::string& equation, std::string all) {
  std::ranges::sort(all);
  const auto letters = std::ranges::upper_bound(all, ' ');
  const size_t ellipsis_axes = letters == all.begin() ? 0 : static_cast<size_t>(*(letters - 1));
  std::string output = "...";
  for (auto label = letters; label != all.end(); ++label) {
    if (std::ranges::count(all, *label) == 1) output += *label;
  }
  if (const size_t arrow = equation.find("->"); arrow != std::string::npos) output = equation.substr(arrow + 2);
  output = expand_ellipsis(output, ellipsis_axes);
  for (const char label : output) {
    if (!has(all, label) || std::ranges::count(output, label) > 1)
      fail(ErrorCode::InvalidInput, "its equation is malformed");
  }
  return output;
}

void lower_einsum(Call& call) {
  std::string equation = call.text("equation", "");
  std::erase_if(equation, [](char c) { return c <= ' ' || c > 'z'; });
  std::string terms = equation.substr(0, equation.find("->")) + ',';
  if (call.input_count() == 0 || std::ranges::count(terms, ',') != std::ssize(call.inputs())) {
    fail(ErrorCode::InvalidInput, "its equation does not have a term for each input");
  }
  std::vector<Labelled> operands;
  std::string all;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    operands.push_back(label_operand(float_input(call, i), term));
    all += operands.back().labels.size() < call.input(i).shape().size() ? term + operands.back().labels
                                                                        : operands.back().labels;
  }
  std::erase(all, '.');
  const std::string output = einsum_output(equation, all);
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = contract(result, operands[i], needed);
  }
  call.give(result.arranged(output));
}

// As [batch, heads, positions, features].
Value attention_input(const Call& call, size_t index, std::string_view head_count) {
  const Value x = float_input(call, index);
  if (x.rank() == 4) return x;
  const int heads = small_integer(call.integer(head_count), 1, head_count);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

// Lets several query heads share each key or value head.
Value repeat_heads(Value x, const Dim& heads) {
  if (x.dim(1) == heads) return x;
  return gather_axis(x, 1, x.builder().iota(heads, 1, 4) / floor_div(heads, x.dim(1)));
}

Value masked_scores(const Call& call, Value scores) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  GraphBuilder& builder = call.builder();
  if (call.has_input(3)) {
    const Value mask = call.input(3);
    scores = mask.type() == Type::Bool ? select(mask, scores, kNever) : scores + mask;
  }
  if (!call.flag("is_causal")) return scores;
  return select(less_or_equal(builder.iota(scores.dim(3), 3, 4), builder.iota(scores.dim(2), 2, 4)), scores, kNever);
}

void lower_attention(Call& call) {
  if (call.has_input(4) || call.has_input(5) || call.has_input(6))
    fail(ErrorCode::Unsupported, "it has a key-value cache");
  const Value query = attention_input(call, 0, "q_num_heads");
  const Value key = repeat_heads(attention_input(call, 1, "kv_num_heads"), query.dim(1));
  const Value value = repeat_heads(attention_input(call, 2, "kv_num_heads"), query.dim(1));
  const Value features = convert(call.builder().extent(query.dim(3)), Type::Float);
  const Value scaled =
      call.attribute("scale") != nullptr ? query * call.real("scale", 1) : query / unary(ScalarOp::Sqrt, features);
  Value scores = matmul(scaled, transposed_matrices(key));
  if (const float cap = call.real("softcap", 0); cap > 0) {
    if (call.has_input(3) || call.flag("is_causal")) fail(ErrorCode::Unsupported, "it has both a mask and a soft cap");
    scores = unary(ScalarOp::Tanh, scores / cap) * cap;
  }
  const Value result = matmul(softmax(masked_scores(call, scores), {3}), value);
  if (call.input().rank() == 4) return call.give(result);
  call.give(reshape(transpose(result, {0, 2, 1, 3}), {result.dim(0), result.dim(2), result.dim(1) * result.dim(3)}));
}

constexpr auto kMatrixOperators = std::to_array<Operator>({
    {"Attention", "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     lower_attention},
    {"Einsum", "equation", lower_einsum},
    {"Gemm", "alpha beta transA transB", lower_gemm},
    {"MatMul", "", lower_matmul},
});

}  // namespace

std::span<const Operator> matrix_operators() { return kMatrixOperators; }

}  // namespace tensorpass::onnx
