// Reductions, large pools, matrix products and direct convolutions as sums of terms.
#include "codegen/loop_body.h"

#include <algorithm>
#include <limits>

#include "plan/graph_facts.h"

namespace tensorpass::compiler {
namespace {

// The axis of which each step takes a cell's worth: an image's channels, or the rows of a short loop. -1 for none.
int grouped_axis(const Shape& input, const std::vector<int>& axes) {
  if (input.size() == 4 && channel_count(input) > 1 && std::ranges::count(axes, 1) > 0) return 1;
  const int64_t row = input.empty() ? 0 : input.back().constant().value_or(0);
  return axes.size() == 1 && axes[0] + 1 == std::ssize(input) && row > 1 && row < kLongLoop ? axes[0] : -1;
}

LoopBody reduce_body(KernelFrame& frame, const Node& node, const op::Reduce& reduce) {
  const Shape& input = frame.graph[node.inputs[0]].shape;
  const int grouped = grouped_axis(input, reduce.axes);
  const int count = grouped < 0 ? 0 : static_cast<int>(input[grouped].constant().value_or(0));
  Shape reduced;
  for (const int axis : reduce.axes) reduced.push_back(axis == grouped ? plane_count(count) : input[axis]);

  const auto terms = [=, &node, &reduce](Lowering& lowering, Expr k, Coords at) {
    const Coords inner = lowering.access.unflatten(k, reduced);
    for (size_t i = 0; i < inner.size(); ++i) at[reduce.axes[i]] = inner[i];
    if (grouped < 0) return std::vector{lowering.value(node.inputs[0], at)};
    std::vector<Expr> result;
    const Expr first = at[grouped] * kCellChannels;
    for (int lane = 0; lane < std::min(kCellChannels, count); ++lane) {
      at[grouped] = first + lane;
      result.push_back(select(at[grouped] < count, lowering.value(node.inputs[0], at),
                              identity(*k.code, node.type, reduce.reduction)));
    }
    return result;
  };
  const bool strided = reduce.axes.empty() || reduce.axes.back() + 1 != std::ssize(input);
  return {reduce.reduction, element_count(reduced), terms, strided};
}

LoopBody pool_body(const Node& node, const op::Pool& pool) {
  const auto terms = [&](Lowering& lowering, Expr k, const Coords& at) {
    const Expr y = at[2] * pool.strides[0] + k / pool.window[1] * pool.dilations[0];
    const Expr x = at[3] * pool.strides[1] + k % pool.window[1] * pool.dilations[1];
    return std::vector{lowering.value(node.inputs[0], {at[0], at[1], y, x})};
  };
  return {pool.reduction, int64_t{pool.window[0]} * pool.window[1], terms};
}

LoopBody matmul_body(KernelFrame& frame, const Node& node) {
  // A short loop takes four products a step, whose left factors are then one load.
  const Dim& depth = frame.graph[node.inputs[0]].shape.back();
  const int64_t known = depth.constant().value_or(kLongLoop);
  const int taken = known < kLongLoop && known % 4 == 0 ? 4 : 1;
  const auto terms = [&node, taken](Lowering& lowering, Expr k, const Coords& at) {
    Coords left = at;
    Coords right = at;
    std::vector<Expr> products;
    for (int each = 0; each < taken; ++each) {
      left.back() = right[at.size() - 2] = k * taken + each;
      products.push_back(lowering.broadcast(node.inputs[0], left) * lowering.broadcast(node.inputs[1], right));
    }
    return products;
  };
  return {.steps = floor_div(depth, taken), .terms = terms, .strided = true};
}

// A step takes up to a cell's worth of input channels at one tap, or all the taps of a small depthwise kernel.
class DirectConvolution {
 public:
  template <typename Convolution>
  DirectConvolution(KernelFrame& frame, const Node& node, const Convolution& conv)
      : frame_(&frame), node_(&node), conv_{conv.strides, conv.dilations, conv.pads, conv.groups} {
    const Tensor& weights = *frame.graph[node.inputs[1]].as<op::Constant>()->tensor;
    width_ = static_cast<int>(weights.shape[3]);
    taps_ = static_cast<int>(weights.shape[2]) * width_;
    inputs_ = channel_count(frame.graph[node.inputs[0]].shape) / conv.groups;
    outputs_ = channel_count(node.shape) / conv.groups;
    step_inputs_ = std::min(inputs_, conv.groups == 1 ? kCellChannels : 1);
    step_taps_ = inputs_ > 1 ? 1 : taps_ <= 9 ? taps_ : width_ <= 9 ? width_ : 1;
    table_ = frame.add_table(std::as_bytes(std::span<const float>(reorder(weights))));
  }

  int steps() const { return divide_up(inputs_, step_inputs_) * taps_ / step_taps_; }

  std::vector<Expr> operator()(Lowering& lowering, Expr k, const Coords& at) const {
    std::vector<Expr> terms;
    const int tap_steps = taps_ / step_taps_;
    for (int t = 0; t < step_taps_; ++t) {
      const Expr tap = k % tap_steps * step_taps_ + t;
      const auto [y, y_inside] = source(0, at[2], tap / width_);
      const auto [x, x_inside] = source(1, at[3], tap % width_);
      for (int i = 0; i < step_inputs_; ++i) {
        const Expr input = k / tap_steps * step_inputs_ + i;
        const Expr channel = conv_.groups == 1 ? input : at[1] / outputs_ * inputs_ + input;
        const Expr value = lowering.value(node_->inputs[0], {at[0], channel, y, x});
        terms.push_back(select(y_inside & x_inside & (input < inputs_), value, k.code->real(0)) *
                        weight(input, tap, at[1]));
      }
    }
    return terms;
  }

 private:
  int padded_outputs() const { return plane_count(outputs_ * conv_.groups) * kCellChannels; }

  // To [input][tap][output], so that a thread's outputs share loads.
  std::vector<float> reorder(const Tensor& weights) const {
    // With a spare step, as lavapipe runs a loop's uniform loads once more after its last turn.
    const size_t rows = static_cast<size_t>(divide_up(inputs_, step_inputs_) + 1) * step_inputs_ * taps_;
    std::vector<float> table(rows * padded_outputs());
    for (int64_t output = 0; output < int64_t{outputs_} * conv_.groups; ++output) {
      for (int64_t input = 0; input < inputs_; ++input) {
        const int64_t kernel = node_->as<op::Conv>()
                                   ? output * inputs_ + input
                                   : (output / outputs_ * inputs_ + input) * outputs_ + output % outputs_;
        for (int tap = 0; tap < taps_; ++tap) {
          table[(input * taps_ + tap) * padded_outputs() + output] = weights.floats[kernel * taps_ + tap];
        }
      }
    }
    return table;
  }

  Expr weight(Expr input, Expr tap, Expr output) const {
    Code& code = *input.code;
    const Expr index = (input * taps_ + tap) * padded_outputs() + output;
    const Expr cell = code.call("load_cell({0}, {1})", ExprType::Cell, {frame_->table(code, table_), index / 4});
    const std::array words{"as_float({0}.x)", "as_float({0}.y)", "as_float({0}.z)", "as_float({0}.w)"};
    return code.call(words[(index % 4).constant().value_or(0)], ExprType::Float, {cell});
  }

  // Where a tap of an output reads along one axis, and whether the input has such a place.
  std::pair<Expr, Expr> source(int axis, Expr output, Expr tap) const {
    const Expr extent = frame_->extent(*tap.code, frame_->graph[node_->inputs[0]].shape[2 + axis]);
    const Expr offset = tap * conv_.dilations[axis] - conv_.pads[axis];
    const int stride = conv_.strides[axis];
    if (node_->as<op::Conv>()) return {output * stride + offset, within(output * stride + offset, extent)};
    const Expr index = (output - offset) / stride;
    return {index, within(index, extent) & ((output - offset) % stride < 1)};
  }

  KernelFrame* frame_;
  const Node* node_;
  op::Conv conv_;
  int width_ = 0, taps_ = 0, inputs_ = 0, outputs_ = 0;  // inputs and outputs of one group
  int step_inputs_ = 0, step_taps_ = 0, table_ = 0;
};

}  // namespace

Expr identity(Code& code, Type type, Reduction reduction) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return literal(code, type, std::array{0.0F, 1.0F, -kInfinity, kInfinity}[static_cast<size_t>(reduction)]);
}

LoopBody make_loop_body(KernelFrame& frame, ValueId anchor) {
  const Node& node = frame.graph[anchor];
  if (const auto* reduce = node.as<op::Reduce>()) return reduce_body(frame, node, *reduce);
  if (const auto* pool = node.as<op::Pool>()) return pool_body(node, *pool);
  if (node.as<op::MatMul>()) return matmul_body(frame, node);
  const DirectConvolution direct = node.as<op::Conv>() ? DirectConvolution(frame, node, *node.as<op::Conv>())
                                                       : DirectConvolution(frame, node, *node.as<op::ConvTranspose>());
  return {.steps = direct.steps(), .terms = direct, .strided = true};
}

}  // namespace tensorpass::compiler
