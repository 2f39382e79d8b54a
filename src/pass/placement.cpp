// The rules for mixing back ends in one pass: all compiled networks share one, and so does all CUDA code.
#include "pass/placement.h"

#include <algorithm>

#include "pass/selection.h"

namespace tensorpass {
namespace {

using enum BackendKind;

bool is_cuda_code(const Routine* routine) {
  return routine->kind == RoutineKind::CudaKernel || routine->kind == RoutineKind::Callback;
}

bool is_listed(BackendKind kind, std::span<const BackendKind> listed) { return std::ranges::count(listed, kind) > 0; }

void check_cuda_code(const PassDescription& pass, BackendKind kind, std::span<const BackendKind> listed) {
  for (const Routine* routine : routines_of(pass)) {
    if (!is_cuda_code(routine) || kind == CudaInterop || (kind == Cuda && routine->may_be_recorded)) continue;
    if (routine->kind == RoutineKind::CudaKernel && kind == Cuda) {
      fail(ErrorCode::Unavailable,
           "{} runs on cuda-interop, since a fault on cuda would lose the host's device\n"
           "  to let it run there all the same, set backend = \"cuda\" beside its name",
           routine->name);
    }
    if (kind == Cuda || !has_network(pass) || !is_listed(CudaInterop, listed)) {
      fail(ErrorCode::Unavailable, "the {} {} needs cuda-interop",
           kRoutineKindNames[static_cast<size_t>(routine->kind)], routine->name);
    }
  }
}

BackendKind place_routine(const Routine& routine, BackendKind kind) {
  if (is_cuda_code(&routine)) return kind == Cuda ? Cuda : CudaInterop;
  if (routine.is_on_cpu()) return Cpu;
  return routine.kind == RoutineKind::GlslKernel || is_external(kind) ? Vulkan : kind;
}

// In a chain, one network that cannot be compiled does not take the others with it.
Externals fallbacks(const PassModel& model, BackendKind kind, std::span<const BackendKind> listed) {
  const auto external = std::ranges::find_if(listed, is_external);
  const auto networks = std::ranges::count(model.description().stages, nullptr, &PassStage::routine);
  if (is_external(kind) || external == listed.end() || networks < 2) return {};
  Externals refused = model.not_compiled(*external);
  return std::ssize(refused) < networks ? refused : Externals();
}

}  // namespace

std::vector<const Routine*> routines_of(const PassDescription& pass) {
  std::vector<const Routine*> routines;
  for (const PassStage& stage : pass.stages) {
    for (const auto& entry : stage.model->operators) routines.push_back(entry.second.get());
  }
  return routines;
}

bool needs_cuda(const PassDescription& pass) { return std::ranges::any_of(routines_of(pass), is_cuda_code); }

bool has_network(const PassDescription& pass) {
  return std::ranges::count(pass.stages, nullptr, &PassStage::routine) > 0;
}

Placement place_stages(const PassModel& model, BackendKind kind, std::span<const BackendKind> listed) {
  const PassDescription& pass = model.description();
  check_cuda_code(pass, kind, listed);
  Placement placement{.externals = fallbacks(model, kind, listed), .has_cuda_code = needs_cuda(pass)};
  bool is_used = !has_network(pass);
  for (const PassStage& stage : pass.stages) {
    const size_t index = placement.stages.size();
    if (stage.routine) {
      placement.stages.push_back(place_routine(*stage.routine, kind));
      continue;
    }
    const BackendKind own = !stage.backend.empty()                ? parse_backend(stage.backend)
                            : placement.externals.contains(index) ? placement.externals[index]
                                                                  : kind;
    if (own != kind && !(is_external(own) && is_listed(own, listed))) {
      fail(ErrorCode::Unavailable, "the pass file asks for {} to run {}", name_of(own), stage.model->name);
    }
    if (is_external(own)) placement.externals[index] = own;
    placement.stages.push_back(own);
    is_used = is_used || own == kind;
  }
  if (!is_used) fail(ErrorCode::Unavailable, "the pass file asks for other back ends");
  return placement;
}

}  // namespace tensorpass
