// Converts between the host's memory and the interpreter's tensors.
#include "pass/host_run.h"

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

void HostRun::run(const FrameBindings& frame) {
  FrameSizes& sizes = build_->frame.sizes;
  if (!sizes.solve(frame.inputs)) return;
  sizes.check_room(frame.outputs);
  const Graph& graph = build_->graph();
  std::vector<Tensor> inputs;
  for (const PortBinding& given : frame.inputs) {
    inputs.push_back(read_port(graph, graph.inputs[inputs.size()], given, sizes.symbols()));
  }
  if (graph.inputs.size() > inputs.size()) {
    if (history_.empty()) continuity_.reset();  // after a frame that failed
    const std::span<const float> moment = continuity_.advance(sizes.symbols(), frame);
    std::vector<Tensor> kept = std::exchange(history_, {});
    for (size_t index = 0; inputs.size() + 1 < graph.inputs.size(); ++index) {
      const Node& node = graph[graph.inputs[inputs.size()].value];
      inputs.push_back(moment[kHistoryIsValid] != 0 ? std::move(kept[index])
                                                    : zeros(node.type, evaluate(node.shape, sizes.symbols())));
    }
    inputs.push_back(read_dense(Type::Float, {kMomentValueCount}, moment.data()));
  }
  std::vector<Tensor> outputs = interpret(graph, inputs, sizes.symbols());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (index >= frame.outputs.size()) {
      history_.push_back(std::move(outputs[index]));
    } else if (const PortBinding& room = frame.outputs[index]; graph.outputs[index].kind == PortKind::Image) {
      write_rgba(outputs[index], static_cast<float*>(room.host_data), room.extents[3]);
    } else {
      write_dense(outputs[index], room.host_data);
    }
  }
}

}  // namespace tensorpass
