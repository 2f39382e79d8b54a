// Tries the listed back ends in turn.
#include "pass/selection.h"

#include <algorithm>
#include <array>

#include "backends/kernel_backend.h"
#include "backends/onnxruntime/cpu_backend.h"
#include "backends/targets.h"
#include "codegen/step_report.h"
#include "gpu/interop/interop.h"
#include "pass/pass_file_settings.h"
#include "pass/ports.h"

namespace tensorpass {
namespace {

constexpr std::array<const char*, 4> kNames{"cuda", "cuda-interop", "vulkan", "cpu"};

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
  if (auto listed = parse_backends(list)) return std::move(*listed);
  if (!platform.has_device()) return automatic_order(nullptr, false);
  return automatic_order(&model, platform.device().physical().is_software());
}

// Fails with Unavailable if the machine lacks something that the back end needs even with a warm cache.
Target target_for(const Platform& platform, BackendKind kind, const PassOptions& options) {
  const VulkanDevice& device = platform.device();
  device.require(Capability::Shaders);
  if (kind == BackendKind::Vulkan) return glsl_target(device, options.cooperative_matrix);
  Target target;
  if (kind == BackendKind::Cuda) {
    target = platform.binary_import_target();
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

std::unique_ptr<Backend> make_backend(const Platform& platform, const PassModel& model, BackendKind kind,
                                      const PassOptions& options) {
  if (kind == BackendKind::Cpu) {
    require_cpu_splits(platform);
    return make_cpu_backend(platform, model.cpu_network(), options);
  }
  const Target target = target_for(platform, kind, options);
  const CudaRoute route = kind == BackendKind::CudaInterop ? CudaRoute::Stream : CudaRoute::CommandBuffer;
  return make_kernel_backend(platform, model.graph(), target, route, options);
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

const char* name_of(BackendKind kind) { return kNames[static_cast<size_t>(kind)]; }

BackendKind parse_backend(std::string_view name) {
  const auto* const found = std::find(kNames.data(), kNames.data() + kNames.size(), ascii_lowercase(name));
  const auto index = static_cast<size_t>(found - kNames.data());
  if (index == kNames.size()) {
    fail(ErrorCode::InvalidInput,
         "there is no back end '{}'\n  list some of cuda, cuda-interop, vulkan and cpu, or say auto", name);
  }
  return static_cast<BackendKind>(index);
}

std::vector<BackendKind> automatic_order(const PassModel* model, bool software_device) {
  using enum BackendKind;
  if (software_device) return {Cuda, CudaInterop, Cpu, Vulkan};
  if (model != nullptr && is_worth_a_split(*model)) return {Cuda, CudaInterop, Vulkan, Cpu};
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
    if (kind == BackendKind::CudaInterop) capabilities.push_back(Capability::Export);
    if (kind == BackendKind::CudaInterop || kind == BackendKind::Cpu) capabilities.push_back(Capability::Timelines);
  }
  return capabilities;
}

void probe_backend(const Platform& platform, BackendKind kind) {
  if (kind == BackendKind::Cpu) {
    require_cpu_splits(platform);
    const OnnxRuntime runtime;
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
  for (const BackendKind kind : candidates(platform, model, list)) {
    try {
      selection.backend = make_backend(platform, model, kind, options);
      selection.kind = kind;
      break;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidInput || error.code() == ErrorCode::InvalidArgument) throw;
      if (code == ErrorCode::Unavailable) code = error.code();
      selection.refusals.push_back({kind, error.what()});
      // What the machine lacks is expected; anything else costs the user speed that they could have had.
      levels.push_back(error.code() == ErrorCode::Unavailable ? LogLevel::Info : LogLevel::Warning);
    }
  }
  if (!selection.backend) refuse_all(model, selection.refusals, code);
  for (size_t index = 0; index < levels.size(); ++index) {
    const Refusal& refusal = selection.refusals[index];
    platform.log(levels[index], fmt::format("not using {}: {}", name_of(refusal.kind), refusal.reason));
  }
  if (selection.kind == BackendKind::Cpu && !levels.empty() && code == ErrorCode::Unavailable) {
    warn_if_only_for_cpu(platform, model);
  }
  const std::string_view place = platform.has_device() ? platform.device().physical().name() : "no Vulkan device";
  platform.log(LogLevel::Info, fmt::format("{} runs on {} ({})", path, name_of(selection.kind), place));
  return selection;
}

}  // namespace tensorpass
