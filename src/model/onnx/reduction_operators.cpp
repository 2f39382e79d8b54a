// Lowers reductions, and the norms and softmaxes that are made of them.
#include <algorithm>
#include <limits>

#include "model/node_kinds.h"
#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

using enum ScalarOp;
using Axes = std::vector<int>;

Value sum(Value x, const Axes& axes) { return reduce(x, Reduction::Sum, axes); }
Value largest(Value x, const Axes& axes) { return reduce(x, Reduction::Max, axes); }
Value smallest(Value x, const Axes& axes) { return reduce(x, Reduction::Min, axes); }
Value product(Value x, const Axes& axes) { return reduce(x, Reduction::Product, axes); }
Value sum_of_squares(Value x, const Axes& axes) { return sum(x * x, axes); }
Value l1_norm(Value x, const Axes& axes) { return sum(unary(Abs, x), axes); }
Value l2_norm(Value x, const Axes& axes) { return unary(Sqrt, convert(sum_of_squares(x, axes), Type::Float)); }
Value log_sum(Value x, const Axes& axes) { return unary(Log, convert(sum(x, axes), Type::Float)); }

Value log_sum_exp(Value x, const Axes& axes) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  x = convert(x, Type::Float);
  const Value peak = clamp(largest(x, axes), -kLargest, kLargest);
  return log_sum(unary(Exp, x - peak), axes) + peak;
}

Value drop_axes(const Call& call, Value reduced, const Axes& axes) {
  if (call.flag("keepdims", true)) return reduced;
  Shape shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(reduced.dim(axis));
  }
  return reshape(reduced, shape);
}

template <Value (*kReduce)(Value, const Axes&)>
void lower_reduce(Call& call) {
  const Value x = call.input();
  Axes axes = normalize_axes(call.constant_integers("axes", 1).value_or(Integers{}), x.rank());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axes_from(0, x.rank());
  call.give(drop_axes(call, convert(kReduce(x, axes), x.type()), axes));
}

template <Value (*kReduce)(Value, const Axes&)>
void lower_global_pool(Call& call) {
  call.give(kReduce(call.input(), axes_from(2, call.input().rank())));
}

void lower_global_lp_pool(Call& call) {
  const auto p = static_cast<double>(call.integer("p", 2));
  call.give(power(sum(power(unary(Abs, call.input()), p), axes_from(2, call.input().rank())), 1 / p));
}

Value index_of_extreme(Value x, Reduction reduction, int axis, bool last) {
  const Value index = x.builder().iota(x.dim(axis), axis, x.rank());
  const Value found = equal(x, reduce(x, reduction, {axis}));
  return last ? largest(select(found, index, 0), {axis}) : smallest(select(found, index, x.dim(axis) - 1), {axis});
}

template <Reduction kReduction>
void lower_arg_extreme(Call& call) {
  const int axis = call.axis(0);
  const Value index = index_of_extreme(call.input(), kReduction, axis, call.flag("select_last_index"));
  call.give(drop_axes(call, index, {axis}), ElementType::Int64);
}

// Before opset 13 these operators flatten every axis from theirs on.
Axes softmax_axes(const Call& call) {
  return call.opset() < 13 ? axes_from(call.axis(1), call.input().rank()) : Axes{call.axis(-1)};
}

void lower_log_softmax(Call& call) {
  const Axes axes = softmax_axes(call);
  const Value shifted = call.input() - largest(call.input(), axes);
  call.give(shifted - log_sum(unary(Exp, shifted), axes));
}

void lower_hardmax(Call& call) {
  const Shape& shape = call.input().shape();
  const Axes axes = softmax_axes(call);
  const auto first = shape.begin() + axes.front();
  const auto last = shape.begin() + axes.back() + 1;
  const Value x = reshape(call.input(), {element_count({shape.begin(), first}), element_count({first, last}),
                                         element_count({last, shape.end()})});
  const Value hot = equal(call.builder().iota(x.dim(1), 1, 3), index_of_extreme(x, Reduction::Max, 1, false));
  call.give(reshape(convert(hot, Type::Float), shape));
}

void lower_cumulative_sum(Call& call) {
  GraphBuilder& builder = call.builder();
  const Value x = call.input();
  const Integers named = call.constant_integers("axis", 1).value_or(Integers{});
  if (named.size() != 1) fail(ErrorCode::InvalidInput, "it needs one axis");
  const int axis = normalize_axis(named[0], x.rank());
  const Dim& extent = x.dim(axis);
  const auto position = [&](int along, int rank) {
    const Value index = builder.iota(extent, along, rank);
    return call.flag("reverse") ? -index + (extent - 1) : index;
  };
  const double own = call.flag("exclusive") ? 0 : 1;
  // Exporters count along an axis by summing ones.
  if (with_rank(unbroadcast(x), x.rank()).dim(axis) == 1) {
    return call.give(x * convert(position(axis, x.rank()) + own, x.type()));
  }
  Shape spread = x.shape();
  spread.insert(spread.begin() + axis, 1);
  const Value counted = less(position(axis + 1, x.rank() + 1), position(axis, x.rank() + 1) + own);
  call.give(reshape(sum(select(counted, reshape(x, spread), 0), {axis + 1}), x.shape()));
}

Value channel_input(const Call& call, size_t index) { return along_axis(call.input(index), 1, call.input().rank()); }

Value inverse_deviation(const Call& call, Value variance) {
  return 1 / unary(Sqrt, variance + call.real("epsilon", 1e-5F));
}

void lower_batch_norm(Call& call) {
  if (call.flag("training_mode") || !call.flag("spatial", true)) {
    fail(ErrorCode::Unsupported, "it is in training mode, or not spatial\n  export the network in evaluation mode");
  }
  const Value gain = channel_input(call, 1) * inverse_deviation(call, channel_input(call, 4));
  call.give((call.input() - channel_input(call, 3)) * gain + channel_input(call, 2));
}

// Gives each channel its group's value.
Value spread_groups(Value per_group, const Shape& per_channel) {
  const Dim& groups = per_group.dim(1);
  const Value grouped = reshape(per_group, {per_group.dim(0), groups, 1});
  return reshape(broadcast(grouped, {per_group.dim(0), groups, floor_div(per_channel[1], groups)}), per_channel);
}

// Sums over pixels first and groups after, so that the image keeps its layout.
Value group_mean(Value x, const Dim& groups) {
  const Value per_channel = mean(x, axes_from(2, x.rank()));
  if (groups == x.dim(1)) return per_channel;
  const Value grouped = reshape(per_channel, {x.dim(0), groups, floor_div(x.dim(1), groups)});
  return spread_groups(mean(grouped, {2}), per_channel.shape());
}

// Inputs 1 and 2 hold a scale and a bias for each channel or for each group.
Value group_norm(const Call& call, Value x, const Dim& groups) {
  const auto per_channel = [&](size_t index) {
    const Value given = along_axis(call.input(index), 1, x.rank());
    if (given.rank() == 0 || given.dim(1) == x.dim(1)) return given;
    Shape shape = given.shape();
    shape[1] = x.dim(1);
    x.builder().require_equal(given.dim(1), groups, "has {0} scales or biases for {1} groups");
    return spread_groups(given, shape);
  };
  const Value centred = x - group_mean(x, groups);
  return centred * (inverse_deviation(call, group_mean(centred * centred, groups)) * per_channel(1)) + per_channel(2);
}

void lower_instance_norm(Call& call) {
  const Value x = call.input();
  // PyTorch writes a group norm as a reshape to [batch, groups, rest] and this operator.
  if (is_any<op::Reshape>(x.node()) && x.input(0).rank() == 4) {
    const Value image = x.input(0);
    if (image.dim(0) == x.dim(0) && floor_div(image.dim(1), x.dim(1)) * x.dim(1) == image.dim(1)) {
      return call.give(reshape(group_norm(call, image, x.dim(1)), x.shape()));
    }
  }
  call.give(group_norm(call, x, x.dim(1)));
}

void lower_group_norm(Call& call) {
  call.give(group_norm(call, call.input(), small_integer(call.integer("num_groups"), 1, "number of groups")));
}

void lower_layer_norm(Call& call) {
  const Axes axes = axes_from(call.axis(-1), call.input().rank());
  const Value centre = mean(call.input(), axes);
  const Value centred = call.input() - centre;
  const Value gain = inverse_deviation(call, mean(centred * centred, axes));
  const Value scaled = centred * gain * call.input(1);
  call.give(call.has_input(2) ? scaled + call.input(2) : scaled);
  call.set_output(1, centre, ElementType::Float);
  call.set_output(2, gain, ElementType::Float);
}

void lower_rms_norm(Call& call) {
  const Value x = call.input();
  call.give(x * inverse_deviation(call, mean(x * x, axes_from(call.axis(-1), x.rank()))) * call.input(1));
}

void lower_lp_norm(Call& call) {
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorCode::InvalidInput, "p is {}, and must be 1 or 2", p);
  const Value norm = (p == 1 ? l1_norm : l2_norm)(call.input(), {call.axis(-1)});
  call.give(select(equal(norm, 0), 0, call.input() / norm));
}

void lower_mean_variance_norm(Call& call) {
  const Axes axes = normalize_axes(call.integers("axes", {0, 2, 3}), call.input().rank());
  const Value centred = call.input() - mean(call.input(), axes);
  call.give(centred / (unary(Sqrt, mean(centred * centred, axes)) + 1e-9));
}

void lower_local_response_norm(Call& call) {
  const Value x = call.input();
  const int size = small_integer(call.integer("size"), 1, "size");
  const Shape lines{x.dim(0), 1, x.dim(1), element_count({x.shape().begin() + 2, x.shape().end()})};
  const Value squares = pad(reshape(x * x, lines), PadMode::Constant, {0, 0, (size - 1) / 2, 0}, {0, 0, size / 2, 0});
  const Value sums = reshape(pool(squares, {Reduction::Sum, {size, 1}, {1, 1}}), x.shape());
  const Value energy = sums * (call.real("alpha", 1e-4F) / static_cast<float>(size)) + call.real("bias", 1);
  call.give(x / power(energy, call.real("beta", 0.75F)));
}

constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr auto kReductionOperators = std::to_array<Operator>({
    {"ArgMax", "axis keepdims select_last_index", lower_arg_extreme<Reduction::Max>},
    {"ArgMin", "axis keepdims select_last_index", lower_arg_extreme<Reduction::Min>},
    {"BatchNormalization", "epsilon momentum spatial training_mode", lower_batch_norm},
    {"CumSum", "exclusive reverse", lower_cumulative_sum},
    {"GlobalAveragePool", "", lower_global_pool<mean>},
    {"GlobalLpPool", "p", lower_global_lp_pool},
    {"GlobalMaxPool", "", lower_global_pool<largest>},
    {"GroupNormalization", "epsilon num_groups stash_type", lower_group_norm},
    {"Hardmax", "axis", lower_hardmax},
    {"InstanceNormalization", "epsilon", lower_instance_norm},
    {"LRN", "alpha beta bias size", lower_local_response_norm},
    {"LayerNormalization", "axis epsilon stash_type", lower_layer_norm},
    {"LogSoftmax", "axis", lower_log_softmax},
    {"LpNormalization", "axis p", lower_lp_norm},
    {"MeanVarianceNormalization", "axes", lower_mean_variance_norm},
    {"RMSNormalization", "axis epsilon stash_type", lower_rms_norm},
    {"ReduceL1", kReduceAttributes, lower_reduce<l1_norm>},
    {"ReduceL2", kReduceAttributes, lower_reduce<l2_norm>},
    {"ReduceLogSum", kReduceAttributes, lower_reduce<log_sum>},
    {"ReduceLogSumExp", kReduceAttributes, lower_reduce<log_sum_exp>},
    {"ReduceMax", kReduceAttributes, lower_reduce<largest>},
    {"ReduceMean", kReduceAttributes, lower_reduce<mean>},
    {"ReduceMin", kReduceAttributes, lower_reduce<smallest>},
    {"ReduceProd", kReduceAttributes, lower_reduce<product>},
    {"ReduceSum", kReduceAttributes, lower_reduce<sum>},
    {"ReduceSumSquare", kReduceAttributes, lower_reduce<sum_of_squares>},
    {"Softmax", "axis", [](Call& call) { call.give(softmax(call.input(), softmax_axes(call))); }},
});

}  // namespace

Value softmax(Value x, const std::vector<int>& axes) {
  const Value weights = unary(Exp, x - largest(x, axes));
  return weights / sum(weights, axes);
}

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace tensorpass::onnx
