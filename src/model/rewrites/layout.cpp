// Brings image work into NCHW: sinks transposes until they cancel, and recognises shuffles and 1x1 convolutions.
#include <algorithm>
#include <set>

#include "model/node_kinds.h"
#include "model/rewrites/precision.h"
#include "model/rewrites/replay.h"
#include "model/rewrites/rewrites.h"

namespace tensorpass {
namespace {

using Order = std::vector<int>;

constexpr size_t kRememberedPlanes = 32;

Value to_nchw(Value x) { return transpose(x, {0, 3, 1, 2}); }
Value to_nhwc(Value x) { return transpose(x, {0, 2, 3, 1}); }

template <typename T>
std::vector<T> permuted(const std::vector<T>& values, const Order& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(values[static_cast<size_t>(axis)]);
  return result;
}

// A transpose without its axes of extent 1, and with the axes that stay neighbours merged. Equal movements of elements
// then look alike, however they were reshaped.
struct Movement {
  Shape extents;  // in the result's order
  Shape strides;  // in the source

  Movement(const Shape& source, const Order& order) {
    for (const int axis : order) {
      const Dim& extent = source[static_cast<size_t>(axis)];
      if (extent == 1) continue;
      const Dim stride = element_count({source.begin() + axis + 1, source.end()});
      if (!strides.empty() && strides.back() == stride * extent) {
        extents.back() = extents.back() * extent;
        strides.back() = stride;
      } else {
        extents.push_back(extent);
        strides.push_back(stride);
      }
    }
  }
  bool operator==(const Movement&) const = default;
};

// A pixel shuffle from `from` to `to`, both NCHW or both NHWC, if that is the movement.
Value match_shuffle(Value from, const Shape& to, const Movement& movement, bool nhwc) {
  const Order nchw = nhwc ? Order{0, 3, 1, 2} : Order{0, 1, 2, 3};
  const Shape in = permuted(from.shape(), nchw);
  const Shape out = permuted(to, nchw);
  const int64_t b = floor_div(out[2], in[2]).constant().value_or(0);
  const Dim& c = out[1];
  if (b < 2 || b > 256 || !c.constant() || in[1] != c * b * b || out != Shape{in[0], c, in[2] * b, in[3] * b})
    return {};
  const Movement crd = nhwc ? Movement({in[0], in[2], in[3], c, b, b}, {0, 1, 4, 2, 5, 3})
                            : Movement({in[0], c, b, b, in[2], in[3]}, {0, 1, 4, 2, 5, 3});
  const Movement dcr = nhwc ? Movement({in[0], in[2], in[3], b, b, c}, {0, 1, 3, 2, 4, 5})
                            : Movement({in[0], b, b, c, in[2], in[3]}, {0, 3, 4, 1, 5, 2});
  if (movement != crd && movement != dcr) return {};
  return transpose(depth_to_space(transpose(from, nchw), static_cast<int>(b), movement == crd), inverse_order(nchw));
}

Value reshape_as_shuffle(Value x, const Shape& shape) {
  const auto* moved = x.node().as<op::Transpose>();
  if (moved == nullptr || shape.size() != 4 || x.type() != Type::Float) return {};
  const Value split = x.input(0);
  if (!is_any<op::Reshape>(split.node()) || split.input(0).rank() != 4) return {};
  const Movement movement(split.shape(), moved->order);
  const Value planar = match_shuffle(split.input(0), shape, movement, false);
  return planar ? planar : match_shuffle(split.input(0), shape, movement, true);
}

// Converters turn the transposes of a one-channel image into reshapes.
Value reshape_as_transpose(Value x, const Shape& shape) {
  if (x.rank() != 4 || shape == x.shape()) return {};
  if (x.dim(1) == 1 && shape == permuted(x.shape(), {0, 2, 3, 1})) return to_nhwc(x);
  if (x.dim(3) == 1 && shape == permuted(x.shape(), {0, 3, 1, 2})) return to_nchw(x);
  return {};
}

Value conv_with_pads(const Node& node, const std::vector<Value>& inputs) {
  const Value x = inputs[0];
  const auto* padding = x.node().as<op::Pad>();
  if (padding == nullptr || padding->mode != PadMode::Constant || padding->value != 0) return {};
  const auto before = constant_shape(padding->before);
  if (!before || x.dim(0) != x.input(0).dim(0) || x.dim(1) != x.input(0).dim(1) || std::ranges::max(*before) > 256)
    return {};
  op::Conv conv = *node.as<op::Conv>();
  for (size_t i = 0; i < 2; ++i) conv.pads[i] += static_cast<int>((*before)[2 + i]);
  return x.builder().add(conv, {x.input(0), inputs[1]}, node.type, node.shape);
}

// The node that gives the same result, but with axis i where this one has axis order[i].
Node with_axes_moved(Node node, const Order& order) {
  const Order position = inverse_order(order);
  node.shape = permuted(node.shape, order);
  if (auto* op = std::get_if<op::Pad>(&node.op)) op->before = permuted(op->before, order);
  if (auto* op = std::get_if<op::Slice>(&node.op)) *op = {permuted(op->starts, order), permuted(op->steps, order)};
  if (auto* op = std::get_if<op::Concat>(&node.op)) op->axis = position[static_cast<size_t>(op->axis)];
  if (auto* op = std::get_if<op::Reduce>(&node.op)) op->axes = permuted(position, op->axes);
  return node;
}

// Coordinates are made afresh in the new order, so that the planner sees plain Iotas.
Value transposed_operand(Value x, const Order& order) {
  if (x.rank() == 0) return x;
  const auto* iota = x.node().as<op::Iota>();
  if (iota == nullptr) return transpose(x, order);
  const int axis = inverse_order(order)[static_cast<size_t>(iota->axis)];
  return x.builder().add(op::Iota{axis}, {}, Type::Int, permuted(x.shape(), order));
}

bool keeps_axes(const Node& node) {
  return is_any<op::Elementwise, op::Pad, op::Slice, op::Concat, op::Reduce, op::Broadcast, op::Gather>(node);
}

class LayoutRewrite {
 public:
  explicit LayoutRewrite(const Graph& graph) {
    // rebuild makes the inputs first, in the ports' order.
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      if (graph.inputs[i].kind == PortKind::Image) images_.insert(static_cast<ValueId>(i));
    }
  }

  Value operator()(GraphBuilder& builder, const Node& node, const std::vector<Value>& inputs) {
    Value result;
    if (is_any<op::Conv>(node)) result = conv_with_pads(node, inputs);
    if (is_any<op::MatMul>(node)) result = matmul_as_conv(inputs[0], inputs[1], node.shape);
    if (is_any<op::Reshape>(node)) result = reshape_as_shuffle(inputs[0], node.shape);
    if (is_any<op::Reshape>(node) && !result) result = reshape_as_transpose(inputs[0], node.shape);
    if (keeps_axes(node)) result = sink_transpose(builder, node, inputs);
    if (!result) result = replay_node(builder, node, inputs);
    note(is_any<op::Transpose>(result.node()) ? result.input(0) : result);
    return result;
  }

 private:
  bool is_image(Value x) const { return images_.contains(x.id()); }

  // Records a value that is NCHW because it comes from an image operation.
  void note(Value x) {
    const Node& node = x.node();
    const auto is_noted = [&](ValueId input) { return images_.contains(input); };
    const bool inherits = keeps_axes(node) && x.rank() == 4 && std::ranges::any_of(node.inputs, is_noted);
    if (!inherits && !is_any<op::Conv, op::ConvTranspose, op::Pool, op::Upsample, op::DepthToSpace>(node)) return;
    images_.insert(x.id());
    const Shape plane{x.dim(0), x.dim(2), x.dim(3)};
    std::erase(planes_, plane);
    planes_.push_back(plane);
    if (planes_.size() > kRememberedPlanes) planes_.erase(planes_.begin());
  }

  Value sink_transpose(GraphBuilder& builder, const Node& node, std::vector<Value> inputs) const {
    const auto is_moved_image = [&](Value x) { return is_any<op::Transpose>(x.node()) && is_image(x.input(0)); };
    // A gather's layout is its data's.
    const auto deciding = std::span(inputs).first(is_any<op::Gather>(node) ? 1 : inputs.size());
    const auto moved = std::ranges::find_if(deciding, is_moved_image);
    if (node.shape.size() != 4 || moved == deciding.end()) return {};
    if (std::ranges::any_of(deciding, [&](Value x) { return is_image(x); })) return {};
    const Order order = moved->node().as<op::Transpose>()->order;
    const Order back = inverse_order(order);
    for (Value& input : inputs) input = transposed_operand(input, back);
    if (is_any<op::Gather>(node)) {
      std::ranges::copy(permuted(std::vector(inputs.begin() + 1, inputs.end()), back), inputs.begin() + 1);
    }
    return transpose(replay_node(builder, with_axes_moved(node, back), inputs), order);
  }

  // The batch, height and width of an image whose pixels are x's rows.
  std::optional<Shape> rows_as_pixels(Value x) const {
    constexpr int64_t kFewRows = 16;
    Shape rows(x.shape().begin(), x.shape().end() - 1);
    const Dim count = element_count(rows);
    if (known_at_least(kFewRows, count)) return std::nullopt;
    if (rows.size() == 3 && rows[1] != 1) return rows;
    if (is_any<op::Reshape>(x.node()) && x.input(0).rank() == 4 && x.input(0).dim(3) == x.dim(-1)) {
      return rows_as_pixels(x.input(0));
    }
    const auto plane =
        std::find_if(planes_.rbegin(), planes_.rend(), [&](const Shape& each) { return element_count(each) == count; });
    if (plane != planes_.rend()) return *plane;
    if (count == rows.back()) return std::nullopt;
    return Shape{1, element_count({rows.begin(), rows.end() - 1}), rows.back()};
  }

  Value matmul_as_conv(Value x, Value weights, const Shape& shape) const {
    const Shape matrix{weights.dim(-2), weights.dim(-1)};
    if (weights.tensor() == nullptr || element_count(weights.shape()) != element_count(matrix)) return {};
    auto pixels = rows_as_pixels(x);
    const Value filter = reshape(transpose(reshape(weights, matrix), {1, 0}), {matrix[1], matrix[0], 1, 1});
    if (!pixels || filter.tensor() == nullptr || x.dim(-1) != matrix[0]) return {};
    pixels->push_back(matrix[0]);
    return reshape(to_nhwc(conv(to_nchw(reshape(x, *pixels)), filter, {}, {0, 0})), shape);
  }

  std::set<ValueId> images_;
  std::vector<Shape> planes_;  // of the images so far, the latest last
};

}  // namespace

Graph simplify(const Graph& graph) {
  Graph result = rebuild(graph, LayoutRewrite(graph));
  mark_fp32(result);
  return result;
}

}  // namespace tensorpass
