// The index map or scalar expression of each operation that needs no loop.
#include "codegen/lowering.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "model/node_kinds.h"

namespace tensorpass::compiler {

Expr literal(Code& code, Type type, float value) {
  if (type == Type::Float) return code.real(value);
  return type == Type::Bool ? code.boolean(value != 0)
                            : code.integer(static_cast<int64_t>(std::clamp(value, -3e9F, 3e9F)));
}

Expr Lowering::value(ValueId id, const Coords& at) {
  std::vector<int> key{id};
  for (const Expr coordinate : at) key.push_back(coordinate.id);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const Expr result = compute(id, at);
  known_.emplace(std::move(key), result);
  return result;
}

Expr Lowering::broadcast(ValueId id, Coords at) {
  const Shape& shape = frame_.graph[id].shape;
  at.resize(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) at[axis] = code_.integer(0);
  }
  return value(id, at);
}

Expr Lowering::compute(ValueId id, const Coords& at) {
  const Node& node = frame_.graph[id];
  if (const auto load = frame_.step.loads.find(id); load != frame_.step.loads.end()) {
    return access.read_storage(load->second, node.type, at);
  }
  if (id == frame_.step.anchor) return anchor(at);
  if (const auto* input = node.as<op::Input>()) return access.read_port(input->port, at);
  if (node.as<op::Constant>()) return access.read_constant(id, at);
  if (const auto* extent = node.as<op::Extent>()) return frame_.number(code_, extent->value);
  if (const auto* iota = node.as<op::Iota>()) return at[iota->axis];
  if (const auto* scalar = node.as<op::Elementwise>()) return elementwise(node, scalar->op, at);
  if (const auto* joined = node.as<op::Concat>()) return concat(node, joined->axis, at);
  if (const auto* window = node.as<op::Pool>()) return pool(node, *window, at);
  if (node.as<op::Gather>()) return gather(node, at);
  if (node.as<op::Broadcast>()) return broadcast(node.inputs[0], at);

  const Mapped mapped = map(node, at);
  const auto* padding = node.as<op::Pad>();
  return select(mapped.inside, value(node.inputs[0], mapped.at),
                literal(code_, node.type, padding ? padding->value : 0));
}

Expr Lowering::elementwise(const Node& node, ScalarOp op, const Coords& at) {
  std::vector<Expr> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) operands.push_back(broadcast(input, at));
  if (op != ScalarOp::Function) return code_.apply(op, operands);
  std::string call = frame_.function(*node.as<op::Elementwise>()->function, operands.size()) + "({0}";
  for (size_t index = 1; index < operands.size(); ++index) call += fmt::format(", {{{}}}", index);
  return code_.call(call + ")", ExprType::Float, operands);
}

Expr Lowering::concat(const Node& node, int axis, const Coords& at) {
  // The pieces that the coordinate can fall in, each with the test that it lies before the piece's end.
  std::vector<std::pair<Expr, Expr>> pieces;
  Dim start = 0;
  for (const ValueId input : node.inputs) {
    const Dim end = start + frame_.graph[input].shape[axis];
    const Expr before_end = input == node.inputs.back() && end == node.shape[axis]
                                ? code_.boolean(true)
                                : at[axis] < frame_.extent(code_, end);
    if (before_end.constant() != 0) {
      Coords inner = at;
      inner[axis] = at[axis] - frame_.extent(code_, start);
      pieces.emplace_back(before_end, value(input, inner));
    }
    if (before_end.constant() == 1) break;
    start = end;
  }
  Expr result = pieces.empty() ? literal(code_, node.type, 0) : pieces.back().second;
  for (const auto& [holds, piece] : std::views::reverse(pieces)) result = select(holds, piece, result);
  return result;
}

Expr Lowering::gather(const Node& node, const Coords& at) {
  const Shape& data = frame_.graph[node.inputs[0]].shape;
  Coords inner;
  for (size_t axis = 0; axis < data.size(); ++axis) {
    const Node& indices = frame_.graph[node.inputs[axis + 1]];
    const Expr index = broadcast(node.inputs[axis + 1], at);
    // An axis that passes through keeps its plain coordinate, so that channels still share cells.
    const auto* iota = indices.as<op::Iota>();
    const bool in_range = iota != nullptr && indices.shape[iota->axis] == data[axis];
    inner.push_back(in_range ? index : clamp_index(index, frame_.extent(code_, data[axis])));
  }
  return value(node.inputs[0], inner);
}

Expr Lowering::pool(const Node& node, const op::Pool& pool, const Coords& at) {
  std::optional<Expr> result;
  for (int y = 0; y < pool.window[0]; ++y) {
    for (int x = 0; x < pool.window[1]; ++x) {
      const Expr tap = value(node.inputs[0], {at[0], at[1], at[2] * pool.strides[0] + y * pool.dilations[0],
                                              at[3] * pool.strides[1] + x * pool.dilations[1]});
      result = result ? code_.apply(scalar_op(pool.reduction), {*result, tap}) : tap;
    }
  }
  return result.value_or(code_.real(0));
}

Mapped Lowering::pad(const Node& node, const op::Pad& pad, Coords at) {
  const Shape& input = frame_.graph[node.inputs[0]].shape;
  Expr inside = code_.boolean(true);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == node.shape[axis]) continue;
    const Expr extent = frame_.extent(code_, input[axis]);
    Expr& index = at[axis];
    index = index - frame_.extent(code_, pad.before[axis]);
    switch (pad.mode) {
      case PadMode::Constant: inside = inside & within(index, extent); break;
      case PadMode::Edge: index = clamp_index(index, extent); break;
      case PadMode::Reflect:
        index = code_.call("reflect_index({0}, {1})", ExprType::Int, {index, extent}, kNotNegative);
        break;
      case PadMode::Wrap: index = index % extent; break;
    }
  }
  return {std::move(at), inside};
}

// Axes are flattened only within the smallest groups whose sizes are equal on both sides.
Coords Lowering::reshape(const Shape& from, const Shape& to, const Coords& at) {
  const auto part = [](const auto& all, size_t begin, size_t end) {
    return std::vector(all.begin() + static_cast<ptrdiff_t>(begin), all.begin() + static_cast<ptrdiff_t>(end));
  };
  Coords inner;
  for (size_t i = 0, j = 0; i < from.size();) {
    const auto group_ends = [&]() -> std::pair<size_t, size_t> {
      if (from[i] == 1) return {i + 1, j};
      for (size_t from_end = i + 1; from_end <= from.size(); ++from_end) {
        const Dim count = element_count(part(from, i, from_end));
        for (size_t to_end = j + 1; to_end <= to.size(); ++to_end) {
          if (count == element_count(part(to, j, to_end))) return {from_end, to_end};
        }
      }
      return {from.size(), to.size()};
    };
    const auto [from_end, to_end] = group_ends();
    const Expr index = access.flat_index(part(to, j, to_end), part(at, j, to_end));
    for (const Expr coordinate : access.unflatten(index, part(from, i, from_end))) inner.push_back(coordinate);
    i = from_end;
    j = to_end;
  }
  return inner;
}

Mapped Lowering::map(const Node& node, Coords at) {
  if (const auto* padding = node.as<op::Pad>()) return pad(node, *padding, std::move(at));
  if (const auto* slice = node.as<op::Slice>()) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] = at[axis] * slice->steps[axis] + frame_.number(code_, slice->starts[axis]);
    }
  } else if (const auto* upsample = node.as<op::Upsample>()) {
    at = {at[0], at[1], at[2] / upsample->factors[0], at[3] / upsample->factors[1]};
  } else if (const auto* shuffle = node.as<op::DepthToSpace>()) {
    const int64_t block = shuffle->block;
    const Expr phase = at[2] % block * block + at[3] % block;
    const Expr channel = shuffle->crd ? at[1] * (block * block) + phase : phase * channel_count(node.shape) + at[1];
    at = {at[0], channel, at[2] / block, at[3] / block};
  } else if (const auto* transpose = node.as<op::Transpose>()) {
    const Coords outer = at;
    for (size_t axis = 0; axis < at.size(); ++axis) at[transpose->order[axis]] = outer[axis];
  } else if (node.as<op::Reshape>()) {
    at = reshape(frame_.graph[node.inputs[0]].shape, node.shape, at);
  } else {
    fail(ErrorCode::Internal, "node '{}' was neither stored nor fused", node.name);
  }
  return {std::move(at), code_.boolean(true)};
}

}  // namespace tensorpass::compiler
