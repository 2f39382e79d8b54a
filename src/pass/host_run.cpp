// Converts between the host's memory and the interpreter's tensors.
#include "pass/host_run.h"

#include <cmath>

#include "backends/onnxruntime/port_data.h"
#include "model/interpreter.h"

namespace tensorpass {
namespace {

Tensor read_port(const Graph& graph, const Port& port, const PortBinding& given, Symbols symbols) {
  const Node& node = graph[port.value];
  std::vector<int64_t> shape = evaluate(node.shape, symbols);
  if (port.kind == PortKind::Image) return read_rgba(static_cast<const float*>(given.host_data), shape[3], shape[2]);
  const void* data =
      port.kind == PortKind::Buffer ? given.host_data : static_cast<const void*>(given.state.values.data());
  return read_dense(node.type, std::move(shape), data);
}

}  // namespace

std::vector<Tensor> HostInputs::gather(const FrameBindings& frame, Symbols symbols) {
  std::vector<Tensor> inputs;
  for (const PortBinding& given : frame.inputs) {
    inputs.push_back(read_port(graph_, graph_.inputs[inputs.size()], given, symbols));
  }
  if (inputs.size() == graph_.inputs.size()) return inputs;
  if (history_.empty()) continuity_.reset();  // after a frame that failed
  const std::span<const float> moment = continuity_.advance(symbols, frame);
  std::vector<Tensor> kept = std::exchange(history_, {});
  for (size_t index = 0; inputs.size() + 1 < graph_.inputs.size(); ++index) {
    const Node& node = graph_[graph_.inputs[inputs.size()].value];
    inputs.push_back(moment[kHistoryIsValid] != 0 ? std::move(kept[index])
                                                  : zeros(node.type, evaluate(node.shape, symbols)));
  }
  inputs.push_back(read_dense(Type::Float, {kMomentValueCount}, moment.data()));
  return inputs;
}

// Does what the kernels would. `port` counts the inputs and then the outputs.
void HostRun::watch(size_t port, uint64_t frame_number, Tensor& tensor) const {
  const Graph& graph = build_->graph();
  const bool is_output = port >= graph.inputs.size();
  const Port& own = is_output ? graph.outputs[port - graph.inputs.size()] : graph.inputs[port];
  if (own.kind == PortKind::Parameter) return;
  const bool is_image = own.kind == PortKind::Image;
  const size_t places = tensor.floats.size() / (is_image ? 4 : 1);
  const size_t channels = !is_image ? 1 : is_output ? 4 : static_cast<size_t>(build_->model->inputs()[port].channels);
  const bool sanitizes = build_->sanitizes && is_sanitized(own, is_output);
  Tally tally;
  for (size_t place = 0; place < places; ++place) {
    bool is_bad = false;
    for (size_t channel = 0; channel < channels; ++channel) {
      float& value = tensor.floats[channel * places + place];
      if (std::isfinite(value)) continue;
      is_bad = true;
      if (sanitizes) value = 0;
    }
    if (!is_bad || tally.count++ > 0) continue;
    const auto width = static_cast<size_t>(is_image ? tensor.shape[3] : 1);
    tally.inverted_place = ~static_cast<uint32_t>(is_image ? place / width << 16 | place % width : place);
  }
  if (build_->watches) build_->watch.note(port, frame_number, tally);
}

bool HostRun::run(const FrameBindings& frame, uint64_t frame_number) {
  if (frame.reset) inputs_.reset();  // even if the frame is empty or refused
  FrameSizes& sizes = build_->frame.sizes;
  if (!sizes.solve(frame.inputs)) return false;
  sizes.check_room(frame.outputs);
  const Graph& graph = build_->graph();
  std::vector<Tensor> inputs = inputs_.gather(frame, sizes.symbols());
  for (size_t index = 0; index < frame.inputs.size(); ++index) watch(index, frame_number, inputs[index]);
  std::vector<Tensor> outputs = interpret(graph, inputs, sizes.symbols());
  for (size_t index = 0; index < outputs.size(); ++index) {
    watch(inputs.size() + index, frame_number, outputs[index]);
    if (index >= frame.outputs.size()) {
      inputs_.keep(std::move(outputs[index]));
    } else if (const PortBinding& room = frame.outputs[index]; graph.outputs[index].kind == PortKind::Image) {
      write_rgba(outputs[index], static_cast<float*>(room.host_data), room.extents[3]);
    } else {
      write_dense(outputs[index], room.host_data);
    }
  }
  return true;
}

}  // namespace tensorpass
