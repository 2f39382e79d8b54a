// Lists a pass's ports, and matches a frame's inputs against them.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "model/interpreter.h"
#include "model/stages.h"

namespace tensorpass {
namespace {

using InputShapes = std::span<const std::span<const int64_t>>;

int channels_used(const Encoding& encoding) {
  if (encoding.channels == "y") return 3;
  return static_cast<int>(std::string_view("rgba").find_last_of(encoding.channels)) + 1;
}

int channels_written(const OutputBinding& binding) {
  const Encoding& encoding = binding.encoding;
  if (binding.alpha && !binding.source.empty()) return 4;
  if (encoding.channels.size() == 1 && (encoding.channels != "y" || binding.source.empty())) return 1;
  return channels_used(encoding);
}

// What a stage reads from outside itself, with repeats. A warp's vectors come last.
std::vector<PortInfo> stage_inputs(const Bindings& bindings) {
  std::vector<PortInfo> ports;
  std::vector<PortInfo> vectors;
  for (const InputBinding& binding : bindings.inputs) {
    if (binding.kind != PortKind::Image && binding.history.empty()) {
      const Dim count = element_count(Shape(binding.shape.begin(), binding.shape.end()));
      const int channels = binding.kind == PortKind::Parameter ? static_cast<int>(*count.constant()) : 0;
      ports.push_back(
          {binding.port, binding.tensor, binding.kind, Content::Data, channels, binding.values, binding.range});
    }
    for (const ImageSource& source : binding.sources) {
      if (source.warp) vectors.push_back({source.warp->image, binding.tensor, PortKind::Image, Content::Data, 2});
      if (source.origin != Origin::Image || source.feedback) continue;
      const bool gives_alpha = std::ranges::any_of(bindings.outputs, [&](const OutputBinding& output) {
        return output.alpha && output.source == source.image && output.encoding.channels.find('a') == std::string::npos;
      });
      ports.push_back({source.current_name(), binding.tensor, PortKind::Image, source.encoding.content,
                       gives_alpha ? 4 : channels_used(source.encoding)});
      ports.back().transfer = source.encoding.transfer;
    }
  }
  ports.insert(ports.end(), vectors.begin(), vectors.end());
  return ports;
}

// Dim::form would tell too, but allocates. An input's extent is a constant, or a multiple or a fraction of a symbol.
bool is_symbol(const Dim& dim, size_t symbol, std::span<int64_t> scratch) {
  constexpr int64_t kTrial = 100'003;
  const int64_t kept = std::exchange(scratch[symbol], 0);
  const int64_t at_zero = dim.evaluate(scratch);
  scratch[symbol] = kTrial;
  const int64_t at_trial = dim.evaluate(scratch);
  scratch[symbol] = kept;
  return at_zero == 0 && at_trial == kTrial;
}

int64_t find_symbol(const Graph& graph, InputShapes input_shapes, size_t symbol, std::span<int64_t> scratch) {
  for (size_t port = 0; port < input_shapes.size(); ++port) {
    const Shape& shape = graph[graph.inputs[port].value].shape;
    for (size_t axis = 0; axis < std::min(shape.size(), input_shapes[port].size()); ++axis) {
      if (is_symbol(shape[axis], symbol, scratch)) return input_shapes[port][axis];
    }
  }
  return 1;
}

[[noreturn]] void refuse_input(const Graph& graph, InputShapes input_shapes, size_t index,
                               std::span<const int64_t> symbols) {
  const Port& port = graph.inputs[index];
  const Shape& shape = graph[port.value].shape;
  const std::span<const int64_t> given = input_shapes[index];
  if (port.kind != PortKind::Image || given.size() != 4) {
    fail(ErrorCode::InvalidInput, "input '{}' has the shape {}, and the network takes {}", port.name,
         to_string(Shape(given.begin(), given.end())), to_string(shape, graph.symbols));
  }
  const int64_t width = shape[3].evaluate(symbols);
  const int64_t height = shape[2].evaluate(symbols);
  if (shape[3].constant()) {
    fail(ErrorCode::InvalidInput,
         "image '{0}' is {1}x{2}, and the network runs only at {3}x{4}\n"
         "  give it that size, or have it resampled: in a pass file, set size = [{3}, {4}] under [frame]",
         port.name, given[3], given[2], width, height);
  }
  const auto sets_frame = [&](const Port& other) {
    return other.kind == PortKind::Image && graph[other.value].shape[2].form().kind == Dim::Kind::Symbol;
  };
  const auto found = std::ranges::find_if(graph.inputs, sets_frame);
  const auto frame = found != graph.inputs.end() ? static_cast<size_t>(found - graph.inputs.begin()) : index;
  fail(ErrorCode::InvalidInput,
       "image '{}' is {}x{}, but image '{}' is {}x{}, so it must be {}x{}\n"
       "  if their sizes are meant to differ, set 'zoom' or 'resample' in a pass file",
       port.name, given[3], given[2], graph.inputs[frame].name, input_shapes[frame][3], input_shapes[frame][2], width,
       height);
}

}  // namespace

std::vector<PortInfo> input_ports(std::span<const PassStage> stages) {
  std::vector<PortInfo> ports;
  std::set<std::string> made;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (PortInfo& read : stage_inputs(stages[stage].bindings)) {
      if (made.contains(read.name)) continue;
      read.stage = stage;
      if (stages[stage].routine) read.transfer.reset();
      const auto port = std::ranges::find(ports, read.name, &PortInfo::name);
      if (port == ports.end()) {
        ports.push_back(std::move(read));
      } else {
        port->channels = std::max(port->channels, read.channels);
        if (port->values.empty()) port->values = read.values;
        if (!port->transfer) port->transfer = read.transfer;
      }
    }
    for (const OutputBinding& output : stages[stage].bindings.outputs) made.insert(output.port);
  }
  return ports;
}

std::vector<PortInfo> output_ports(std::span<const PassStage> stages) {
  std::vector<PortInfo> ports;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const OutputBinding& binding : stages[stage].bindings.outputs) {
      if (!binding.exported) continue;
      ports.push_back({.name = binding.port, .tensor = binding.tensor, .kind = binding.kind, .stage = stage});
      if (binding.kind != PortKind::Image) continue;
      ports.back().content = binding.encoding.content;
      ports.back().channels = channels_written(binding);
    }
  }
  return ports;
}

void find_symbols(const Graph& graph, InputShapes input_shapes, std::span<int64_t> symbols) {
  for (size_t symbol = 0; symbol < graph.symbols.size(); ++symbol) {
    symbols[symbol] = find_symbol(graph, input_shapes, symbol, symbols);
  }
}

void solve_symbols(const Graph& graph, InputShapes input_shapes, std::span<int64_t> symbols) {
  find_symbols(graph, input_shapes, symbols);
  const auto has_value = [&](const Dim& dim, int64_t extent) { return dim.evaluate(symbols) == extent; };
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    const Port& port = graph.inputs[index];
    if (port.kind != PortKind::Parameter &&
        !std::ranges::equal(graph[port.value].shape, input_shapes[index], has_value)) {
      refuse_input(graph, input_shapes, index, symbols);
    }
  }
  check_requirements(graph, symbols);
}

}  // namespace tensorpass
