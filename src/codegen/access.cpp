// Addresses in each layout.
#include "codegen/access.h"

#include <fmt/format.h>

#include "codegen/watch.h"

namespace tensorpass::compiler {

Expr pack_halves(Expr low, Expr high) { return low.code->call("pack_halves({0}, {1})", ExprType::Word, {low, high}); }

Expr Access::flat_index(const Shape& shape, const Coords& at) {
  Expr index = code_.integer(0);
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (at[axis].constant() != 0) index = index + at[axis] * frame_.extent(code_, stride);
    stride = stride * shape[axis];
  }
  return index;
}

Coords Access::unflatten(Expr index, const Shape& shape) {
  Coords at(shape.size(), code_.integer(0));
  size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1) ++outermost;
  for (size_t axis = shape.size(); axis-- > outermost + 1;) {
    const Expr extent = frame_.extent(code_, shape[axis] == 0 ? 1 : shape[axis]);
    at[axis] = index % extent;
    index = index / extent;
  }
  if (outermost < shape.size()) at[outermost] = index;
  return at;
}

Expr Access::cell_index(const Storage& storage, Expr image, Expr plane, Expr y, Expr x) {
  const auto times = [&](Expr index, const Dim& stride) {
    return index.constant() == 0 ? index : index * frame_.extent(code_, stride);
  };
  return times(image * storage.planes() + plane, storage.plane_cells()) + times(y, storage.row_cells()) +
         times(x % storage.column_runs, storage.run_cells()) + x / storage.column_runs;
}

Expr Access::clamped(Expr index, const Dim& count) {
  const Expr last = frame_.extent(code_, max(count, 1) - 1);
  if (code_.range(index).low >= 0 && code_.range(index).high <= code_.range(last).low) return index;
  return code_.call("int(min(uint({0}), uint({1})))", ExprType::Int, {index, last});
}

Expr Access::word_of(Expr cell, Expr word) {
  const auto fixed = word.constant();
  return fixed ? code_.call(fmt::format("{{0}}.{}", "xyzw"[*fixed]), ExprType::Word, {cell})
               : code_.call("{0}[{1}]", ExprType::Word, {cell, word});
}

Expr Access::read_word(Expr pointer, Expr index, const Dim& count) {
  return code_.call("load_word({0}, {1})", ExprType::Word, {pointer, clamped(index, count)});
}

Expr Access::read_aligned_word(Expr pointer, Expr index, const Dim& count) {
  if (!whole_cells_ || !(index % 4).constant()) return read_word(pointer, index, count);
  const Expr cell = clamped(index / 4, ceil_div(count, 4));
  return word_of(code_.call("load_cell({0}, {1})", ExprType::Cell, {pointer, cell}), index % 4);
}

Expr Access::from_word(Expr word, Type type) {
  if (type == Type::Float) return code_.call("as_float({0})", ExprType::Float, {word});
  return type == Type::Int ? code_.call("int({0})", ExprType::Int, {word})
                           : code_.call("{0} != 0u", ExprType::Bool, {word});
}

Expr Access::read_storage(StorageId id, Type type, const Coords& at) {
  const Storage& storage = frame_.plan.storages[id];
  const Expr pointer = frame_.tensor(code_, id);
  if (storage.layout == Layout::Dense) {
    return from_word(read_aligned_word(pointer, flat_index(storage.shape, at), element_count(storage.shape)), type);
  }
  const int block = storage.block;
  const Expr channel = (at[1] * block + at[2] % block) * block + at[3] % block;
  const Expr cell =
      clamped(cell_index(storage, at[0], channel / kCellChannels, at[2] / block, at[3] / block), storage.cells());
  const Expr lane = channel % kCellChannels;
  cells_read_.emplace_back(pointer, cell);
  if (!whole_cells_ || !lane.constant()) {
    return code_.call("load_half({0}, {1}, {2})", ExprType::Float, {pointer, cell, lane});
  }
  const Expr word = word_of(code_.call("load_cell({0}, {1})", ExprType::Cell, {pointer, cell}), lane / 2);
  return code_.call((lane % 2).constant() == 0 ? "low_half({0})" : "high_half({0})", ExprType::Float, {word});
}

Expr Access::read_constant(ValueId value, const Coords& at) {
  const Node& node = frame_.graph[value];
  const Tensor& tensor = *node.as<op::Constant>()->tensor;
  const int64_t count = tensor.type == Type::Float ? std::ssize(tensor.floats) : std::ssize(tensor.ints);
  const Expr index = count == 1 ? code_.integer(0) : flat_index(node.shape, at);
  if (const auto fixed = index.constant()) {
    const bool exists = *fixed >= 0 && *fixed < count;
    if (node.type == Type::Float) return code_.real(exists ? tensor.floats[*fixed] : 0);
    const int64_t number = exists ? tensor.ints[*fixed] : 0;
    return node.type == Type::Int ? code_.integer(number) : code_.boolean(number != 0);
  }
  return from_word(read_aligned_word(frame_.constant(code_, value), index, count), node.type);
}

Expr Access::buffer_port(Argument::Kind side, int port) {
  return code_.call(
      "Pointer({0}, {1})", ExprType::Pointer,
      {frame_.port_word(code_, side, port, kAddressLow), frame_.port_word(code_, side, port, kAddressHigh)});
}

Expr Access::read_port(int port, const Coords& at) {
  const bool is_image = frame_.graph.inputs[port].kind == PortKind::Image;
  const Expr channel = is_image ? clamp_index(at[1], code_.integer(4)) : code_.integer(0);
  return watch_read(frame_, port, read_unwatched(port, at), channel);
}

Expr Access::read_unwatched(int port, const Coords& at) {
  constexpr Argument::Kind kSide = Argument::Kind::Input;
  const Port& input = frame_.graph.inputs[port];
  const Node& node = frame_.graph[input.value];
  if (input.kind == PortKind::Image) {
    const auto texel = [&](int axis, PortWord origin) {
      return clamp_index(at[axis], frame_.extent(code_, node.shape[axis])) +
             frame_.port_word(code_, kSide, port, origin);
    };
    const Expr cell = code_.call(
        fmt::format("floatBitsToUint(vec4(texelFetch({}, ivec2({{0}}, {{1}}), 0)))", frame_.image(kSide, port)),
        ExprType::Cell, {texel(3, kOriginX), texel(2, kOriginY)});
    return from_word(word_of(cell, clamp_index(at[1], code_.integer(4))), Type::Float);
  }
  const Expr index = flat_index(node.shape, at);
  const Dim count = element_count(node.shape);
  if (input.kind == PortKind::Buffer) return from_word(read_word(buffer_port(kSide, port), index, count), node.type);

  Expr word = frame_.port_word(code_, kSide, port, 0);
  for (int other = 1; other < count.constant().value_or(0); ++other) {
    word = select(index < other, word, frame_.port_word(code_, kSide, port, other));
  }
  return from_word(code_.call("uint({0})", ExprType::Word, {word}), node.type);
}

void Access::write_dense(Expr pointer, const Shape& shape, Coords at, const std::vector<Expr>& values, Expr enabled) {
  for (const Expr value : values) {
    const char* bits = code_.type(value) == ExprType::Float ? "as_word({3})" : "uint({3})";
    const Expr exists = values.size() > 1 ? enabled & (at[1] < channel_count(shape)) : enabled;
    code_.statement(fmt::format("if ({{0}}) store_word({{1}}, {{2}}, {})", bits),
                    {exists, pointer, flat_index(shape, at), value});
    if (values.size() > 1) at[1] = at[1] + 1;
  }
}

void Access::write_cell(StorageId id, Expr index, std::span<const Expr> values, Expr enabled) {
  std::vector operands{enabled, frame_.tensor(code_, id), index};
  for (size_t lane = 0; lane < kCellChannels; lane += 2)
    operands.push_back(pack_halves(values[lane], values[lane + 1]));
  code_.statement("if ({0}) store_cell({1}, {2}, {3}, {4}, {5}, {6})", operands);
}

void Access::write_planes(StorageId id, const Coords& at, std::vector<Expr> values, Expr enabled) {
  const Storage& storage = frame_.plan.storages[id];
  const int planes = plane_count(static_cast<int>(values.size()));
  for (int lane = 0; lane < std::ssize(values); ++lane) {
    values[lane] = select(at[1] + lane < channel_count(storage.shape), values[lane], code_.real(0));
  }
  values.resize(size_t{kCellChannels} * planes, code_.real(0));
  for (int plane = 0; plane < planes; ++plane) {
    write_cell(id, cell_index(storage, at[0], at[1] / kCellChannels + plane, at[2], at[3]),
               std::span(values).subspan(size_t{kCellChannels} * plane), enabled);
  }
}

void Access::write_buffer(int port, const Shape& shape, Coords at, const std::vector<Expr>& values, Expr enabled) {
  for (const Expr value : values) {
    const Expr exists = values.size() > 1 ? enabled & (at[1] < channel_count(shape)) : enabled;
    write_dense(buffer_port(Argument::Kind::Output, port), shape, at,
                watch_write(frame_, port, {value}, flat_index(shape, at), exists), exists);
    if (values.size() > 1) at[1] = at[1] + 1;
  }
}

void Access::write_image(int port, const Coords& at, const std::vector<Expr>& values, Expr enabled) {
  constexpr Argument::Kind kSide = Argument::Kind::Output;
  const auto word = [&](PortWord which) { return frame_.port_word(code_, kSide, port, which); };
  const char* conversion = std::array{"", "to_unsigned", "to_signed"}[static_cast<size_t>(frame_.texels(kSide, port))];
  const Expr in_rows = code_.apply(ScalarOp::LessOrEqual, {word(kFirstRow), at[2]}) & (at[2] < word(kEndRow));
  const Expr x = at[3] + word(kOriginX);
  const Expr y = at[2] + word(kOriginY);
  const std::vector<Expr> rgba = watch_write(frame_, port, values, texel_place(x, y), enabled & in_rows);
  code_.statement(
      fmt::format("if ({{0}}) imageStore({}, ivec2({{1}}, {{2}}), {}(encode(vec4({{4}}, {{5}}, {{6}}, {{7}}), {{3}})))",
                  frame_.image(kSide, port), conversion),
      {enabled & in_rows, x, y, word(kEncodeSrgb), rgba[0], rgba[1], rgba[2], rgba[3]});
}

void Access::write(const Store& store, const Coords& at, const std::vector<Expr>& values, Expr enabled) {
  if (frame_.step.stage == Stage::Write) {
    if (frame_.graph.outputs[store.destination].kind == PortKind::Image) {
      write_image(store.destination, at, values, enabled);
    } else {
      write_buffer(store.destination, frame_.graph[store.value].shape, at, values, enabled);
    }
  } else if (const Storage& storage = frame_.plan.storages[store.destination]; storage.layout == Layout::Dense) {
    write_dense(frame_.tensor(code_, store.destination), storage.shape, at, values, enabled);
  } else {
    write_planes(store.destination, at, values, enabled);
  }
}

}  // namespace tensorpass::compiler
