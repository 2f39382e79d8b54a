// Generates a kernel for each step of the plan, and gathers kernels, constants and lifetimes into a program.
#include "codegen/program.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "codegen/loop_kernel.h"
#include "codegen/matrix_conv.h"
#include "codegen/step_report.h"

namespace tensorpass::compiler {
namespace {

constexpr int kAddressBytes = 16;  // the arena's and the constants'

class ProgramWriter {
 public:
  ProgramWriter(const Graph& graph, const Target& target, const ProgramOptions& options)
      : graph_(graph), target_(target), options_(options), plan_(make_plan(graph, target, options.fp32)) {}

  Program run() && {
    for (const Step& step : plan_.steps) step.conv ? add_matrix_conv(step) : add_loop(step);
    find_lifetimes();
    return std::move(program_);
  }

 private:
  void add_matrix_conv(const Step& step) {
    Launch launch = describe_step(graph_, plan_, step);
    const auto choice = options_.tilings.find(launch.tuning_key);
    const Tiling& tiling =
        step.tilings[choice == options_.tilings.end() ? 0 : std::clamp(choice->second, 0, launch.tiling_count - 1)];
    launch.tiling = tiling.describe();
    // A layer starts where the one before it ended, on rows that are still in the cache.
    reversed_ = !reversed_;
    add_launch(step, std::move(launch), [&](KernelFrame& frame) {
      const MatrixConv conv(frame, tiling, reversed_);
      return frame.language == Language::Cuda ? generate_cuda_conv(conv, target_) : generate_glsl_conv(conv, target_);
    });
  }

  void add_loop(const Step& step) {
    reversed_ = false;
    Launch launch = describe_step(graph_, plan_, step);
    LoopSplit split{.parts = loop_parts(graph_, plan_, step)};
    const auto generate = [&](KernelFrame& frame) { return generate_loop_kernel(frame, split); };
    if (split.parts > 1) {
      split.scratch = static_cast<StorageId>(plan_.storages.size());
      plan_.storages.push_back(scratch_storage(graph_, step, split.parts));
      add_launch(step, launch, generate);
      split.combining = true;
      launch = {.stage = step.stage,
                .label = launch.label,
                .summary = "combine parts",
                .bytes = plan_.storages.back().bytes()};
    }
    add_launch(step, std::move(launch), generate);
  }

  void add_launch(const Step& step, Launch launch, const std::function<KernelText(KernelFrame&)>& generate) {
    const Language language = step.stage == Stage::Network ? target_.language : Language::Glsl;
    const int most_bytes = std::min<int>(language == Language::Glsl ? target_.push_constant_bytes : INT32_MAX,
                                         sizeof(Dispatch::arguments));
    for (const bool few_arguments : {false, true}) {
      KernelFrame frame(graph_, plan_, step, language, few_arguments);
      KernelText text = generate(frame);
      launch.arguments = frame.arguments(std::ssize(program_.constants) / kCellBytes);
      if (kAddressBytes + 4 * std::ssize(launch.arguments) > most_bytes) continue;
      add_constants(frame.tables());
      launch.groups = text.groups;
      launch.kernel = add_kernel(language, std::move(text));
      program_.launches.push_back(std::move(launch));
      return;
    }
    fail(ErrorCode::Unsupported,
         "node '{}' depends on more tensors and extents than one kernel can be given\n"
         "  export the model with fewer dynamic axes",
         launch.label);
  }

  void add_constants(const std::vector<std::byte>& tables) {
    const size_t first = program_.constants.size();
    program_.constants.resize(first + (tables.size() + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment);
    if (!tables.empty()) std::memcpy(&program_.constants[first], tables.data(), tables.size());
  }

  int add_kernel(Language language, KernelText text) {
    if (language == Language::Cuda) text.source.insert(0, fmt::format("#define KERNEL_NAME {}\n", text.name));
    const auto [found, added] = kernels_.try_emplace(text.source, static_cast<int>(program_.kernels.size()));
    if (added) {
      program_.kernels.push_back({language, std::move(text.name), std::move(text.source),
                                  static_cast<uint32_t>(text.threads), static_cast<uint32_t>(text.subgroup_size),
                                  static_cast<uint32_t>(text.shared_bytes)});
    }
    return found->second;
  }

  // A tensor lives from the first launch that is given it to the last.
  void find_lifetimes() {
    for (const Storage& storage : plan_.storages) program_.tensors.push_back({storage.bytes(), INT32_MAX, 0});
    for (int index = 0; index < std::ssize(program_.launches); ++index) {
      for (const Argument& argument : program_.launches[index].arguments) {
        if (argument.kind != Argument::Kind::TensorOffset) continue;
        ArenaTensor& tensor = program_.tensors[argument.index];
        tensor.first_launch = std::min(tensor.first_launch, index);
        tensor.last_launch = index;
      }
    }
  }

  const Graph& graph_;
  const Target& target_;
  const ProgramOptions& options_;
  Plan plan_;
  Program program_;
  std::map<std::string, int> kernels_;  // by source
  bool reversed_ = false;
};

}  // namespace
}  // namespace tensorpass::compiler

namespace tensorpass {

Program generate_program(const Graph& graph, const Target& target, const ProgramOptions& options) {
  return compiler::ProgramWriter(graph, target, options).run();
}

}  // namespace tensorpass
