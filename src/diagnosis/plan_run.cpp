// Gives the ports mapped memory, steps a workspace through its launches, and unpacks the arena's layouts.
#include "diagnosis/plan_run.h"

#include <algorithm>

#include "backends/onnxruntime/port_data.h"
#include "base/half.h"
#include "base/parallel.h"
#include "model/interpreter.h"
#include "pass/placement.h"

namespace tensorpass {
namespace {

using compiler::kCellChannels;

Tensor read_planes(const compiler::Storage& storage, Symbols symbols, const uint16_t* halves) {
  Tensor tensor{.shape = evaluate(storage.shape, symbols)};
  const int64_t channels = tensor.shape[1];
  const int64_t height = tensor.shape[2];
  const int64_t width = tensor.shape[3];
  const int64_t block = storage.block;
  const int64_t run_cells = storage.run_cells().evaluate(symbols);
  const int64_t row_cells = storage.row_cells().evaluate(symbols);
  const int64_t plane_cells = storage.plane_cells().evaluate(symbols);
  const int64_t planes = storage.planes();
  std::vector<int64_t> column_cells;
  for (int64_t x = 0; x < width; ++x) {
    column_cells.push_back(x / block % storage.column_runs * run_cells + x / block / storage.column_runs);
  }
  tensor.floats.resize(static_cast<size_t>(tensor.shape[0] * channels * height * width));
  parallel_ranges(tensor.shape[0] * channels * height, width, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      const int64_t y = row % height;
      const int64_t first_plane = row / height / channels * planes;
      for (int64_t phase = 0; phase < block; ++phase) {
        const int64_t channel = (row / height % channels * block + y % block) * block + phase;
        const int64_t cell = (first_plane + channel / kCellChannels) * plane_cells + y / block * row_cells;
        const uint16_t* from = halves + cell * kCellChannels + channel % kCellChannels;
        float* to = tensor.floats.data() + row * width;
        for (int64_t x = phase; x < width; x += block) to[x] = from_half(from[column_cells[x] * kCellChannels]);
      }
    }
  });
  return tensor;
}

// Null if the build's own graph is all there is.
const Graph* imported_graph(const Build& build) {
  if (!routines_of(build.model->description()).empty()) return nullptr;
  try {
    return &build.model->graph() != &build.graph() ? &build.model->graph() : nullptr;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    return nullptr;
  }
}

}  // namespace

Graph with_fp32_nodes(const Build& build, const std::set<std::string>& names) {
  Graph graph = build.graph();
  for (Node& node : graph.nodes) node.fp32 = node.fp32 || (names.contains(node.name) && !node.inputs.empty());
  return graph;
}

PlanRun::PlanRun(const Platform& platform, const Build& build, const std::set<std::string>& fp32_nodes)
    : platform_(platform), graph_(with_fp32_nodes(build, fp32_nodes)), reference_(imported_graph(build)) {
  if (reference_ == nullptr) reference_ = &build.graph();
  for (auto* ports : {&graph_.inputs, &graph_.outputs}) {
    for (Port& port : *ports) port.kind = port.kind == PortKind::Image ? PortKind::Buffer : port.kind;
  }
  shares_values_ = reference_ == &build.graph();
  const Backend* own = build.selection.backend.get();
  if (own == nullptr) return;
  PassOptions options = own->options();
  options.debug = true;
  options.watch = options.sanitize = options.time_launches = false;
  options.tune = options.tune && fp32_nodes.empty();
  options.frames_in_flight = 1;
  backend_ = std::make_unique<Backend>(platform, graph_, own->target(), own->route(), std::move(options));
}

void PlanRun::allocate() {
  workspace_.reset();
  buffers_.clear();
  if (!backend_->can_hold(symbols_)) {
    fail(ErrorCode::Unsupported,
         "at this size the pass would run in bands, which cannot be checked\n"
         "  use a smaller input or a larger memory budget");
  }
  workspace_ = backend_->reserve(symbols_);
  states_ = {};
  for (const auto& [ports, states] :
       {std::pair(&graph_.inputs, &states_.inputs), {&graph_.outputs, &states_.outputs}}) {
    for (const Port& port : *ports) {
      const auto bytes = static_cast<uint64_t>(4 * element_count(graph_[port.value].shape).evaluate(symbols_));
      states->push_back({.address = buffers_.emplace_back(platform_.device(), bytes, MemoryKind::Host).address()});
    }
  }
  int64_t largest = 0;
  tensor_of_.clear();
  const std::vector<ArenaTensor>& tensors = workspace_->program().tensors;
  for (size_t index = 0; index < tensors.size() && shares_values_; ++index) {
    const ArenaTensor& tensor = tensors[index];
    if (!tensor.value || (tensor_of_.contains(*tensor.value) && !tensor.is_half())) continue;
    tensor_of_[*tensor.value] = index;
    largest = std::max(largest, tensor.bytes.evaluate(symbols_));
  }
  staging_ = DeviceBuffer(platform_.device(), static_cast<uint64_t>(largest), MemoryKind::Host);
}

void PlanRun::start(std::vector<Tensor> inputs, Symbols symbols) {
  const bool is_resized = !workspace_ || !std::ranges::equal(symbols, symbols_);
  symbols_.assign(symbols.begin(), symbols.end());
  outputs_.clear();
  if (!backend_) {
    for (Tensor& output : interpret(graph_, inputs, symbols))
      outputs_.push_back(std::make_shared<Tensor>(std::move(output)));
  } else if (is_resized) {
    allocate();
  }
  inputs_.clear();
  for (Tensor& input : inputs) inputs_.push_back(std::make_shared<Tensor>(std::move(input)));
  for (size_t port = 0; port < inputs_.size() && backend_; ++port) {
    write_dense(*inputs_[port], buffers_[port].mapped());
    if (graph_.inputs[port].kind == PortKind::Parameter) states_.inputs[port].values = inputs_[port]->floats;
  }
  restart();
}

void PlanRun::restart() {
  next_launch_ = 0;
  waiting_.clear();
  if (backend_) outputs_.clear();
}

StoredValue PlanRun::download(size_t tensor) const {
  const ArenaTensor& stored = workspace_->program().tensors[tensor];
  workspace_->copy_tensor(tensor, symbols_, staging_);
  if (stored.is_half()) {
    return {
        std::make_shared<Tensor>(read_planes(stored.storage, symbols_, reinterpret_cast<uint16_t*>(staging_.mapped()))),
        true};
  }
  const Node& node = graph_[*stored.value];
  return {std::make_shared<Tensor>(read_dense(node.type, evaluate(node.shape, symbols_), staging_.mapped()))};
}

// A tensor is read as soon as it is made, since later ones take its place in the arena.
void PlanRun::step(bool keep_values) {
  workspace_->run_alone({symbols_, states_.inputs, states_.outputs}, next_launch_);
  for (const auto& [value, tensor] : tensor_of_) {
    const bool is_new = std::cmp_equal(workspace_->program().tensors[tensor].first_launch, next_launch_);
    if (keep_values && is_new) waiting_[value] = download(tensor);
  }
  ++next_launch_;
}

std::optional<StoredValue> PlanRun::take(ValueId value) {
  if (const auto tensor = tensor_of_.find(value); tensor != tensor_of_.end()) {
    while (std::cmp_less_equal(next_launch_, workspace_->program().tensors[tensor->second].first_launch)) step(true);
    return std::move(waiting_.extract(value).mapped());
  }
  const std::vector<Port>& outputs = reference_->outputs;
  const auto port = std::ranges::find(outputs, value, &Port::value);
  if (port == outputs.end()) return std::nullopt;
  while (backend_ && next_launch_ < workspace_->program().launches.size()) step(true);
  return StoredValue{output(static_cast<size_t>(port - outputs.begin()))};
}

const SharedTensor& PlanRun::output(size_t port) {
  while (backend_ && next_launch_ < workspace_->program().launches.size()) step(false);
  while (outputs_.size() < graph_.outputs.size()) {
    const Node& node = graph_[graph_.outputs[outputs_.size()].value];
    const std::byte* data = buffers_[inputs_.size() + outputs_.size()].mapped();
    outputs_.push_back(std::make_shared<Tensor>(read_dense(node.type, evaluate(node.shape, symbols_), data)));
  }
  return outputs_[port];
}

}  // namespace tensorpass
