// Generates and loads a program, tunes it if asked, and makes its workspaces.
#include "backends/backend.h"

#include <algorithm>

#include "backends/package/packaged_kernels.h"
#include "base/stopwatch.h"
#include "codegen/user_code.h"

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

ProgramOptions program_options(const PassOptions& options, Tilings tilings) {
  return {options.fp32, std::move(tilings), options.texels, options.watch, options.sanitize};
}

}  // namespace

Backend::Backend(const Platform& platform, const Graph& graph, Target target, CudaRoute route, PassOptions options)
    : platform_(platform), graph_(graph), target_(std::move(target)), route_(route), options_(std::move(options)) {
  const Stopwatch stopwatch;
  Program program = first_program();
  const double generating = stopwatch.milliseconds();
  loaded_ = load(std::move(program));
  platform.log(LogLevel::Debug,
               fmt::format("generated {} launches in {:.0f} ms, and loaded them in {:.0f} ms",
                           loaded_->program().launches.size(), generating, stopwatch.milliseconds() - generating));
  split_count_ = find_splits(loaded_->program(), route).size();
  if (split_count_ > 0) timelines_.emplace(platform.device(), route == CudaRoute::Stream);
}

std::unique_ptr<Workspace> Backend::reserve(Symbols symbols) const {
  return std::make_unique<Workspace>(platform_, options_.tune ? tuned(symbols) : loaded_, symbols, options_,
                                     timelines());
}

Program Backend::generate(Tilings tilings) const {
  const ProgramOptions options = program_options(options_, std::move(tilings));
  if (options_.compute_capability != 0 && options_.compute_capability < target_.compute_capability) {
    return generate_for_older_card(graph_, target_, options_.compute_capability, options);
  }
  return generate_program(graph_, target_, options);
}

Program Backend::first_program() const {
  if (options_.package && !options_.tune && options_.tiling == 0 && options_.compute_capability == 0) {
    std::optional<Program> packaged = program_from_package(
        platform_, *options_.package, target_,
        [&](const Target& target) { return generate_program(graph_, target, program_options(options_, {})); });
    if (packaged) return std::move(*packaged);
  }
  Program program = generate({});
  return options_.tiling != 0 ? generate(uniform_tilings(program, options_.tiling)) : program;
}

std::shared_ptr<const LoadedProgram> Backend::load(Program program) const {
  try {
    return std::make_shared<const LoadedProgram>(platform_, graph_, std::move(program), target_, route_);
  } catch (const Error& error) {
    compiler::rethrow_for_user(graph_, error);
  }
}

bool Backend::holds(const Program& program, Symbols symbols) const {
  if (!can_index_buffers(graph_, symbols)) return false;
  try {
    return plan_arena(program, symbols, options_).bytes <=
           std::min(options_.memory_budget_bytes, platform_.device().physical().max_allocation_bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    return false;
  }
}

std::vector<TimedLaunch> Backend::time(const Tilings& tilings, Symbols symbols) const {
  const auto candidate = load(generate(tilings));
  PassOptions options{.time_launches = true, .callbacks = options_.callbacks};
  options.external_fp32 = options_.external_fp32;
  const std::vector<double> times =
      Workspace(platform_, candidate, symbols, options, timelines()).time_network(symbols);
  std::vector<TimedLaunch> launches;
  for (const Launch& launch : candidate->program().launches) launches.push_back({launch, times[launches.size()]});
  return launches;
}

std::shared_ptr<const LoadedProgram> Backend::tuned(Symbols symbols) const {
  Program best = generate(
      tune(platform_, loaded_->program(), symbols, [&](const Tilings& tilings) { return time(tilings, symbols); }));
  return holds(best, symbols) ? load(std::move(best)) : loaded_;
}

}  // namespace tensorpass
