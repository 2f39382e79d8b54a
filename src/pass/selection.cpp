// Tries the listed back ends in turn.
#include "pass/selection.h"

#include <algorithm>
#include <array>

#include "backends/onnxruntime/session.h"
#include "backends/onnxruntime/tensorrt.h"
#include "backends/targets.h"
#include "base/spelling.h"
#include "codegen/step_report.h"
#include "gpu/interop/interop.h"
#include "pass/placement.h"
#include "pass/ports.h"

namespace tensorpass {
namespace {

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

// Measured on Hopper: past this much arithmetic at 1080p, the CUDA kernels gain more on the shaders than a split costs.
bool is_worth_a_split(const PassModel& model) {
  constexpr double kLeastFlops = 150e9;
  try {
    const Graph& graph = model.graph();
    const std::vector<int64_t> symbols = guess_symbols(graph, 1920, 1080);
    double total = 0;
    for (const Node& node : graph.nodes) total += static_cast<double>(compiler::flops(graph, node).evaluate(symbols));
    return total > kLeastFlops;
  } catch (const Error&) {
    return false;  // each back end reports this for itself
  }
}

std::vector<BackendKind> candidates(const Platform& platform, const PassModel& model, std::string_view list) {
  std::optional<std::vector<BackendKind>> listed = parse_backends(list);
  // A GLSL kernel or a function has only one way to run, as bindings have.
  if (!has_network(model.description()) && !needs_cuda(model.description())) return {BackendKind::Vulkan};
  if (listed) return std::move(*listed);
  if (!platform.has_device()) return automatic_order(nullptr, false);
  return automatic_order(&model, platform.device().physical().is_software());
}

void check_callbacks(const PassDescription& pass, const PassOptions& options) {
  for (const Routine* routine : routines_of(pass)) {
    if (!routine->is_callback() || options.callbacks.contains(routine->name)) continue;
    fail(ErrorCode::InvalidInput,
         "{}: it needs the callback '{}'\n  only a program of your own can give that, in tp_pass_desc.callbacks",
         pass.path, routine->name);
  }
}

// Fails with Unavailable if the machine lacks something that the back end needs even with a warm cache.
Target target_for(const Platform& platform, BackendKind kind, const PassOptions& options) {
  const VulkanDevice& device = platform.device();
  device.require(Capability::Shaders);
  if (kind == BackendKind::Vulkan) return glsl_target(device, options.cooperative_matrix);
  Target target;
  if (kind == BackendKind::Cuda) {
    target = platform.binary_import_target(options.package.get());
  } else {
    const CudaDevice& cuda = platform.cuda_device();
    require_export(device);
    target = cuda_target(device, cuda.compute_capability, cuda.multiprocessors);
    target.multiprocessor_shared_bytes = 0;  // a stream has it all
    platform.cuda_context();
  }
  target.wgmma = target.wgmma && options.wgmma;
  return target;
}

void require_cpu_splits(const Platform& platform) {
  if (!platform.has_device()) return;
  platform.device().require(Capability::Shaders);
  platform.device().require(Capability::Timelines);
}

bool has_cpu_callback(const PassDescription& pass) {
  return std::ranges::count(routines_of(pass), RoutineKind::CpuCallback, &Routine::kind) > 0;
}

void require_tensorrt_splits(const Platform& platform) {
  require_tensorrt(platform);
  require_export(platform.device());
}

Target target_for(const Platform& platform, BackendKind kind, const Placement& placement, const PassOptions& options) {
  if (!is_external(kind) && !(kind == BackendKind::Vulkan && placement.has_cuda_code)) {
    return target_for(platform, kind, options);
  }
  if (!placement.has_cuda_code) return glsl_target(platform.device(), false);
  Target cuda = target_for(platform, BackendKind::CudaInterop, options);
  if (is_external(kind)) return cuda;
  Target mixed = target_for(platform, kind, options);
  mixed.compute_capability = cuda.compute_capability;
  mixed.wgmma = cuda.wgmma;
  return mixed;
}

void compile_on(const Platform& platform, const PassModel& model, BackendKind kind, const Placement& placement,
                PassOptions options, Selection& selection) {
  const PassDescription& pass = model.description();
  const bool uses_tensorrt = std::ranges::count(placement.stages, BackendKind::TensorRt) > 0;
  if (uses_tensorrt) require_tensorrt_splits(platform);
  if (uses_tensorrt && kind == BackendKind::Cuda)
    fail(ErrorCode::Unavailable, "beside tensorrt, kernels run on cuda-interop");
  if (!placement.externals.empty() || has_cpu_callback(pass)) require_cpu_splits(platform);
  options.package = pass.files.package();
  options.external_fp32 = options.fp32;
  selection.weight_bytes = 0;
  for (const auto& entry : placement.externals) {
    selection.weight_bytes += static_cast<uint64_t>(pass.stages[entry.first].model->weight_count) * sizeof(float);
  }
  if (!platform.has_device() && kind == BackendKind::Cpu && routines_of(pass).empty()) {
    selection.graph = &model.graph(placement.externals);
    return;
  }
  platform.device().require(Capability::Shaders);
  const Target target = target_for(platform, kind, placement, options);
  const bool on_stream =
      uses_tensorrt || kind == BackendKind::CudaInterop || (placement.has_cuda_code && kind != BackendKind::Cuda);
  if (is_external(kind)) {
    options.fp32 = true;
    options.tune = false;
    options.memory_budget_bytes = UINT64_MAX;  // the networks' memory is the other runtime's affair
  }
  selection.graph = &model.graph(placement.externals);
  selection.backend = std::make_unique<Backend>(platform, *selection.graph, target,
                                                on_stream ? CudaRoute::Stream : CudaRoute::CommandBuffer, options);
  if (!is_external(kind)) selection.weight_bytes += selection.backend->weight_bytes();
}

[[noreturn]] void refuse_all(const PassModel& model, const std::vector<Refusal>& refusals, ErrorCode code) {
  std::string reasons;
  for (size_t index = 0; index < refusals.size(); ++index) {
    const bool shares_next = index + 1 < refusals.size() && refusals[index + 1].reason == refusals[index].reason;
    const bool shares_last = index > 0 && refusals[index - 1].reason == refusals[index].reason;
    reasons += fmt::format("{}{}", shares_last ? ", " : "\n  ", name_of(refusals[index].kind));
    if (shares_next) continue;
    reasons += ": ";
    for (const char letter : refusals[index].reason) reasons += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  fail(code, "{}: no listed back end can run it{}", model.description().path, reasons);
}

// On a machine with no GPU, a model that would fall back on any machine should still say so.
void warn_if_only_for_cpu(const Platform& platform, const PassModel& model) {
  try {
    model.graph();
  } catch (const Error& error) {
    platform.log(LogLevel::Warning, fmt::format("falling back to cpu, as it would with a GPU: {}", error.what()));
  }
}

}  // namespace

BackendKind parse_backend(std::string_view name) {
  const auto index =
      static_cast<size_t>(std::ranges::find(kBackendNames, ascii_lowercase(name)) - kBackendNames.begin());
  if (index == kBackendNames.size()) {
    fail(ErrorCode::InvalidInput,
         "there is no back end '{}'\n  list some of cuda, cuda-interop, vulkan, cpu and tensorrt, or say auto", name);
  }
  return static_cast<BackendKind>(index);
}

std::vector<BackendKind> automatic_order(const PassModel* model, bool software_device) {
  using enum BackendKind;
  if (software_device) return {Cuda, CudaInterop, Cpu, Vulkan};
  if (model != nullptr && (needs_cuda(model->description()) || is_worth_a_split(*model)))
    return {Cuda, CudaInterop, Vulkan, Cpu};
  return {Cuda, Vulkan, CudaInterop, Cpu};
}

std::optional<std::vector<BackendKind>> parse_backends(std::string_view list) {
  if (trimmed(list).empty() || ascii_lowercase(trimmed(list)) == "auto") return std::nullopt;
  std::vector<BackendKind> kinds;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const BackendKind kind = parse_backend(trimmed(list.substr(start, end - start)));
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  return kinds;
}

std::vector<Capability> capabilities_for(std::span<const BackendKind> kinds) {
  std::vector<Capability> capabilities{Capability::Shaders};
  for (const BackendKind kind : kinds) {
    if (kind == BackendKind::Cuda) capabilities.push_back(Capability::BinaryImport);
    if (kind == BackendKind::Vulkan) capabilities.push_back(Capability::CooperativeMatrix);
    if (kind == BackendKind::CudaInterop || kind == BackendKind::TensorRt) capabilities.push_back(Capability::Export);
    if (kind == BackendKind::CudaInterop || is_external(kind)) capabilities.push_back(Capability::Timelines);
  }
  return capabilities;
}

void probe_backend(const Platform& platform, BackendKind kind) {
  if (kind == BackendKind::Cpu) {
    require_cpu_splits(platform);
    const OnnxRuntime runtime;
  } else if (kind == BackendKind::TensorRt) {
    require_tensorrt_splits(platform);
  } else if (target_for(platform, kind, {}).language == Language::Cuda) {
    platform.nvrtc();
  }
}

Selection select_backend(const Platform& platform, const PassModel& model, std::string_view list,
                         const PassOptions& options) {
  const std::string& path = model.description().path;
  Selection selection;
  ErrorCode code = ErrorCode::Unavailable;
  std::vector<LogLevel> levels;
  const std::vector<BackendKind> listed = candidates(platform, model, list);
  check_callbacks(model.description(), options);
  for (const BackendKind kind : listed) {
    try {
      const Placement placement = place_stages(model, kind, listed);
      compile_on(platform, model, kind, placement, options, selection);
      selection.kind = kind;
      selection.stages = placement.stages;
      break;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidInput || error.code() == ErrorCode::InvalidArgument) throw;
      if (code == ErrorCode::Unavailable) code = error.code();
      selection.refusals.push_back({kind, error.what()});
      // What the machine lacks is expected; anything else costs the user speed that they could have had.
      levels.push_back(error.code() == ErrorCode::Unavailable ? LogLevel::Info : LogLevel::Warning);
    }
  }
  if (selection.stages.empty()) refuse_all(model, selection.refusals, code);
  for (size_t index = 0; index < levels.size(); ++index) {
    const Refusal& refusal = selection.refusals[index];
    platform.log(levels[index], fmt::format("not using {}: {}", name_of(refusal.kind), refusal.reason));
  }
  const bool uses_cpu = std::ranges::count(selection.stages, BackendKind::Cpu) > 0;
  if (uses_cpu && (selection.kind != BackendKind::Cpu || (!levels.empty() && code == ErrorCode::Unavailable))) {
    warn_if_only_for_cpu(platform, model);
  }
  const std::string_view place = platform.has_device() ? platform.device().physical().name() : "no Vulkan device";
  platform.log(LogLevel::Info, fmt::format("{} runs on {} ({})", path, name_of(selection.kind), place));
  return selection;
}

}  // namespace tensorpass
