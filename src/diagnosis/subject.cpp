// Chooses the back end to check, and feeds it frames.
#include "diagnosis/subject.h"

#include <fmt/ranges.h>

#include "pass/host_run.h"

namespace tensorpass {
namespace {

// Even on a software device, the kernels are what is to be checked.
PassRequest preferring_kernels(PassRequest request, const PassModel& model) {
  if (parse_backends(request.backends)) return request;
  std::vector<const char*> names;
  for (const BackendKind kind : automatic_order(&model, false)) names.push_back(name_of(kind));
  request.backends = fmt::to_string(fmt::join(names, ","));
  return request;
}

}  // namespace

Subject::Subject(const Platform& platform, const std::shared_ptr<const PassModel>& model, const CheckRequest& request)
    : platform_(platform),
      request_(request),
      build_(platform, model, preferring_kernels(request.pass, *model)),
      rules_{request.tolerance} {
  for (const PassStage& stage : model->description().stages) {
    for (const OutputBinding& output : stage.bindings.outputs) {
      if (output.exported)
        rules_.transfers.push_back(output.kind == PortKind::Image ? output.encoding.transfer : Transfer::Linear);
    }
  }
  rules_.transfers.resize(build_.graph().outputs.size(), Transfer::Linear);
}

void Subject::for_each_frame(PlanRun& run, const std::function<bool(size_t)>& visit) {
  const Graph& graph = build_.graph();
  HostInputs inputs(graph);
  // A lone frame is given twice, so that history is read as well as written.
  const size_t count = std::max<size_t>(request_.frame_count, build_.model->has_history() ? 2 : 1);
  for (size_t index = 0; index < count; ++index) {
    const FrameBindings frame = request_.read_frame(build_, index % request_.frame_count);
    FrameSizes& sizes = build_.frame.sizes;
    if (!sizes.solve(frame.inputs))
      fail(ErrorCode::InvalidInput, "frame {} is empty, so there is nothing to check", index);
    run.start(inputs.gather(frame, sizes.symbols()), sizes.symbols());
    if (!visit(index)) return;
    for (size_t port = build_.model->outputs().size(); port < graph.outputs.size(); ++port)
      inputs.keep(*run.output(port));
  }
}

Findings Subject::examine(PlanRun& run, const std::function<void(const Findings&)>& visit) {
  Findings findings;
  for_each_frame(run, [&](size_t frame) {
    findings = {
        &run.reference(), frame, {run.symbols().begin(), run.symbols().end()}, compare_with_reference(run, rules_)};
    if (visit) visit(findings);
    return findings.comparison.faults.empty();
  });
  return findings;
}

}  // namespace tensorpass
