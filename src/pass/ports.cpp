// Checks a frame's sizes against the graph's ports.
#include "pass/ports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"

namespace tensorpass {

std::vector<int64_t> fixed_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Dim& extent : shape) extents.push_back(extent.constant().value_or(kFreeExtent));
  return extents;
}

std::vector<int64_t> guess_symbols(const Graph& graph, int64_t width, int64_t height) {
  std::vector<int64_t> symbols(graph.symbols.size(), 1);
  for (const Port& port : graph.inputs) {
    const Shape& shape = graph[port.value].shape;
    auto open = std::ranges::count(fixed_extents(shape), kFreeExtent);
    for (const Dim& dim : shape) {
      const Dim::Form form = dim.form();
      if (form.kind == Dim::Kind::Symbol && open <= 2)
        symbols[static_cast<size_t>(form.value)] = open == 1 ? width : height;
      if (form.kind != Dim::Kind::Constant) --open;
    }
  }
  return symbols;
}

FrameSizes::FrameSizes(const Graph& graph, size_t input_count)
    : graph_(graph), shapes_(input_count), symbols_(graph.symbols.size()) {
  for (const Port& port : std::span(graph.inputs).first(input_count)) {
    fixed_shapes_.push_back(fixed_extents(graph[port.value].shape));
  }
}

std::string FrameSizes::describe(Symbols symbols) const {
  std::vector<std::string> parts;
  for (const Port& port : std::span(graph_.inputs).first(fixed_shapes_.size())) {
    const std::vector<int64_t> shape = evaluate(graph_[port.value].shape, symbols);
    if (port.kind == PortKind::Image) parts.push_back(fmt::format("'{}' is {}x{}", port.name, shape[3], shape[2]));
    if (port.kind == PortKind::Buffer) parts.push_back(fmt::format("'{}' is {}", port.name, shape));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

bool FrameSizes::solve(std::span<const PortBinding> inputs) {
  bool has_empty = false;
  bool has_pixels = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = graph_.inputs[index];
    const std::vector<int64_t>& fixed = fixed_shapes_[index];
    shapes_[index] = inputs[index].bound ? inputs[index].shape() : std::span(fixed);
    if (port.kind == PortKind::Parameter) continue;
    if (!inputs[index].bound && std::ranges::count(fixed, kFreeExtent) != 0) {
      fail(ErrorCode::InvalidInput, "input '{}' has no size\n  give it a binding with its extent or shape", port.name);
    }
    const bool empty = std::ranges::count(shapes_[index], 0) > std::ranges::count(fixed, 0);
    has_empty = has_empty || empty;
    has_pixels = has_pixels || (port.kind == PortKind::Image && !empty);
  }
  if (has_empty && !has_pixels) return false;
  solve_symbols(graph_, shapes_, symbols_);
  return true;
}

std::vector<int64_t> FrameSizes::output_shape(size_t index) const {
  return evaluate(graph_[graph_.outputs[index].value].shape, symbols_);
}

void FrameSizes::check_room(std::span<const PortBinding> outputs) const {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Port& port = graph_.outputs[index];
    const Shape& shape = graph_[port.value].shape;
    const std::span<const int64_t> room = outputs[index].shape();
    if (port.kind == PortKind::Image) {
      const int64_t height = shape[2].evaluate(symbols_);
      const int64_t width = shape[3].evaluate(symbols_);
      if (height <= room[2] && width <= room[3]) continue;
      fail(ErrorCode::InvalidArgument,
           "output '{}' is {}x{}, and its binding has room for {}x{}\n  tp_model_get_output_shape gives its size",
           port.name, width, height, room[3], room[2]);
    }
    double needed = 1;  // which cannot overflow
    double given = 1;
    for (const Dim& extent : shape) needed *= static_cast<double>(extent.evaluate(symbols_));
    for (const int64_t extent : room) given *= static_cast<double>(extent);
    if (needed > given) {
      fail(ErrorCode::InvalidArgument, "output '{}' has the shape {}, and its binding has room for {}", port.name,
           output_shape(index), room);
    }
  }
}

}  // namespace tensorpass
