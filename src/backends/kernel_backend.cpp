// Generates and loads a program, tunes it if asked, and makes its workspaces.
#include "backends/kernel_backend.h"

#include <algorithm>

#include "backends/cuda/stream_workspace.h"
#include "backends/tuning.h"
#include "backends/vulkan/program_workspace.h"
#include "base/stopwatch.h"

namespace tensorpass {
namespace {

// Takes the older card's tilings and instructions, so that they can be tested on this one.
Program generate_for_older_card(const Graph& graph, Target target, int compute_capability,
                                const ProgramOptions& options) {
  target.compute_capability = compute_capability;
  target.wgmma = false;
  Program program = generate_program(graph, target, options);
  const std::string pretence = fmt::format("#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {}0\n", compute_capability);
  for (Kernel& kernel : program.kernels) {
    if (kernel.language == Language::Cuda) kernel.source.insert(0, pretence);
  }
  return program;
}

// Kernels index a host's buffer in 32 bits, as they do the arena's tensors.
bool can_index_buffers(const Graph& graph, Symbols symbols) {
  constexpr int64_t kElementLimit = int64_t{1} << 30;  // 4 GiB
  const auto can_index = [&](const Port& port) {
    return port.kind != PortKind::Buffer || element_count(graph[port.value].shape).evaluate(symbols) < kElementLimit;
  };
  return std::ranges::all_of(graph.inputs, can_index) && std::ranges::all_of(graph.outputs, can_index);
}

class KernelBackend final : public Backend {
 public:
  KernelBackend(const Platform& platform, const Graph& graph, Target target, CudaRoute route,
                const PassOptions& options)
      : platform_(platform), graph_(graph), target_(std::move(target)), route_(route), options_(options) {
    if (route == CudaRoute::Stream) timelines_.emplace(platform.device(), true);
    const Stopwatch stopwatch;
    Program program = generate({});
    if (options.tiling != 0) program = generate(uniform_tilings(program, options.tiling));
    const double generating = stopwatch.milliseconds();
    loaded_ = load(std::move(program));
    platform.log(LogLevel::Debug,
                 fmt::format("generated {} launches in {:.0f} ms, and loaded them in {:.0f} ms",
                             loaded_->program().launches.size(), generating, stopwatch.milliseconds() - generating));
  }

  Signature signature() const override { return {graph_, graph_}; }
  uint64_t weight_bytes() const override { return loaded_->program().constants.size(); }
  const Timelines* timelines() const override { return timelines_ ? &*timelines_ : nullptr; }
  bool can_hold(Symbols symbols) const override { return holds(loaded_->program(), symbols); }

  std::unique_ptr<Workspace> reserve(Symbols symbols) const override {
    return make_workspace(options_.tune ? tuned(symbols) : loaded_, symbols, options_);
  }

 private:
  Program generate(Tilings tilings) const {
    const ProgramOptions options{.fp32 = options_.fp32, .tilings = std::move(tilings)};
    if (options_.compute_capability != 0 && options_.compute_capability < target_.compute_capability) {
      return generate_for_older_card(graph_, target_, options_.compute_capability, options);
    }
    return generate_program(graph_, target_, options);
  }

  std::shared_ptr<const LoadedProgram> load(Program program) const {
    return std::make_shared<const LoadedProgram>(platform_, graph_, std::move(program), target_, route_);
  }

  bool holds(const Program& program, Symbols symbols) const {
    if (!can_index_buffers(graph_, symbols)) return false;
    try {
      return plan_arena(program, symbols, options_).bytes <=
             std::min(options_.memory_budget_bytes, platform_.device().physical().max_allocation_bytes);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      return false;
    }
  }

  std::unique_ptr<ProgramWorkspace> make_workspace(const std::shared_ptr<const LoadedProgram>& loaded, Symbols symbols,
                                                   const PassOptions& options) const {
    if (timelines_) return make_stream_workspace(platform_, loaded, symbols, options, *timelines_);
    return std::make_unique<ProgramWorkspace>(loaded, symbols, options);
  }

  std::vector<TimedLaunch> time(const Tilings& tilings, Symbols symbols) const {
    const auto candidate = load(generate(tilings));
    const std::vector<double> times =
        make_workspace(candidate, symbols, {.time_launches = true})->time_network(symbols);
    std::vector<TimedLaunch> launches;
    for (const Launch& launch : candidate->program().launches) launches.push_back({launch, times[launches.size()]});
    return launches;
  }

  std::shared_ptr<const LoadedProgram> tuned(Symbols symbols) const {
    Program best = generate(
        tune(platform_, loaded_->program(), symbols, [&](const Tilings& tilings) { return time(tilings, symbols); }));
    return holds(best, symbols) ? load(std::move(best)) : loaded_;
  }

  const Platform& platform_;
  const Graph& graph_;
  Target target_;
  CudaRoute route_;
  PassOptions options_;
  std::optional<Timelines> timelines_;
  std::shared_ptr<const LoadedProgram> loaded_;
};

}  // namespace

std::unique_ptr<Backend> make_kernel_backend(const Platform& platform, const Graph& graph, const Target& target,
                                             CudaRoute route, const PassOptions& options) {
  return std::make_unique<KernelBackend>(platform, graph, target, route, options);
}

}  // namespace tensorpass
