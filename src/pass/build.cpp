// Chooses a version's back end, and sizes its per-frame vectors.
#include "pass/build.h"

namespace tensorpass {
namespace {

PassOptions options_for(const PassModel& model, const PassRequest& request) {
  PassOptions options = request.options;
  options.fp32 = request.fp32.value_or(model.description().fp32);
  return options;
}

}  // namespace

FrameScratch::FrameScratch(const PassModel& model, const Graph& graph)
    : inputs(model.inputs().size()),
      outputs(model.outputs().size()),
      sizes(graph, inputs.size()),
      band_symbols(graph.symbols.size()),
      states{std::vector<PortState>(graph.inputs.size()), std::vector<PortState>(graph.outputs.size())},
      band_states(states),
      input_images(inputs.size()),
      output_images(outputs.size()),
      parameters(inputs.size()) {}

Build::Build(const Platform& platform, std::shared_ptr<const PassModel> read, const PassRequest& request)
    : model(std::move(read)),
      selection(select_backend(platform, *model, request.backends, options_for(*model, request))),
      watches(request.options.watch),
      sanitizes(request.options.sanitize),
      frame(*model, graph()),
      watch(watches && platform.has_device() ? &platform.device() : nullptr, graph(),
            request.options.frames_in_flight) {}

}  // namespace tensorpass
