// Lowers a pass description on demand.
#include "pass/pass_model.h"

#include <algorithm>

#include "backends/onnxruntime/external_network.h"
#include "model/bindings/network.h"
#include "model/layers.h"
#include "model/rewrites/rewrites.h"

namespace tensorpass {
namespace {

template <typename Predicate>
bool any_input(const PassDescription& pass, Predicate holds) {
  return std::ranges::any_of(pass.stages,
                             [&](const PassStage& stage) { return std::ranges::any_of(stage.bindings.inputs, holds); });
}

ExternalNetwork make_external(const PassDescription& pass, const PassStage& stage, BackendKind kind) {
  if (!stage.model->operators.empty()) {
    fail(ErrorCode::Unavailable, "{} has operators of the pass's own, which {} cannot run", stage.model->name,
         name_of(kind));
  }
  return kind == BackendKind::Cpu ? make_cpu_network(stage) : make_tensorrt_network(stage, pass.fp32_nodes);
}

// Before the outputs of history.
void expose_layers(Graph& graph, std::span<const PortInfo> ports, size_t first_port, bool has_externals) {
  const std::vector<ValueId> layers = list_layers(graph);
  for (const PortInfo& port : ports) {
    const auto layer =
        std::ranges::find(layers, port.tensor, [&](ValueId value) -> auto& { return graph[value].name; });
    if (layer == layers.end()) {
      fail(has_externals ? ErrorCode::Unavailable : ErrorCode::InvalidInput, "there is no tensor '{}' to expose{}",
           port.tensor, has_externals ? " in a network that another runtime runs" : "");
    }
    graph.outputs.insert(graph.outputs.begin() + static_cast<ptrdiff_t>(first_port++), {port.name, port.kind, *layer});
  }
}

}  // namespace

PassModel::PassModel(PassDescription description)
    : description_(std::move(description)),
      inputs_(input_ports(description_.stages)),
      outputs_(output_ports(description_.stages)) {
  for (const std::string& tensor : description_.exposed) {
    std::string name = tensor;
    while (std::ranges::count(outputs_, name, &PortInfo::name) > 0) name += "'";
    outputs_.push_back({name, tensor});
  }
}

bool PassModel::has_history() const {
  const auto looks_back = [](const ImageSource& source) { return source.origin == Origin::History || source.age > 0; };
  return any_input(description_, [&](const InputBinding& input) {
    return !input.history.empty() || std::ranges::any_of(input.sources, looks_back);
  });
}

bool PassModel::has_zoom() const {
  return any_input(description_, [](const InputBinding& input) { return input.zoom != Zoom(); });
}

bool PassModel::uses_jitter() const {
  const auto uses = [](const ImageSource& source) { return source.warp && source.warp->jitter != JitterUse::Ignore; };
  return std::ranges::any_of(inputs_, takes_jitter) ||
         any_input(description_, [&](const InputBinding& input) { return std::ranges::any_of(input.sources, uses); });
}

const Graph& PassModel::graph(const Externals& externals) const {
  std::unique_lock lock(mutex_);
  const Lazy<Graph>& graph = graphs_[externals];
  lock.unlock();
  return graph.get([&] {
    std::vector<ExternalNetwork> networks(description_.stages.size());
    for (const auto& [stage, kind] : externals)
      networks[stage] = make_external(description_, description_.stages[stage], kind);
    Graph made = simplify(lower_pass(description_, networks));
    const size_t own = outputs_.size() - description_.exposed.size();
    if (own < outputs_.size()) expose_layers(made, std::span(outputs_).subspan(own), own, !externals.empty());
    return made;
  });
}

Externals PassModel::not_compiled(BackendKind kind) const {
  const std::vector<size_t>& refused = not_compiled_.get([&] {
    std::vector<size_t> stages;
    for (size_t index = 0; index < description_.stages.size(); ++index) {
      const PassStage& stage = description_.stages[index];
      // A lone network may have been refused for something that only its bindings bring out.
      if (!stage.routine && (description_.stages.size() == 1 || !can_be_compiled(stage))) stages.push_back(index);
    }
    return stages;
  });
  Externals externals;
  for (const size_t stage : refused) externals[stage] = kind;
  return externals;
}

const std::vector<ValueId>& PassModel::layers() const {
  return layers_.get([&] { return list_layers(signature()); });
}

const Graph& PassModel::signature() const {
  try {
    return graph();
  } catch (const Error& unsupported) {
    if (unsupported.code() != ErrorCode::Unsupported) throw;
    try {
      return graph(not_compiled(BackendKind::Cpu));
    } catch (const Error& error) {
      fail(ErrorCode::Unsupported, "{}\n  nor can the cpu back end run it: {}", unsupported.what(), error.what());
    }
  }
}

}  // namespace tensorpass
