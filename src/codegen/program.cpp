// Generates a kernel for each step of the plan, and gathers kernels, constants and lifetimes into a program.
#include "codegen/program.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "codegen/loop_kernel.h"
#include "codegen/matrix_conv.h"
#include "codegen/step_report.h"
#include "codegen/user_code.h"
#include "codegen/watch.h"
#include "model/node_kinds.h"

namespace tensorpass::compiler {
namespace {

// The language that a step must be in; for a call that is no kernel, that of the launches which run in the same place.
std::optional<Language> fixed_language(const Graph& graph, const Target& target, const Step& step) {
  if (step.stage != Stage::Network) return Language::Glsl;
  if (!step.anchor) return std::nullopt;
  if (is_convolution(graph[*step.anchor])) return target.language;
  const auto* call = graph[*step.anchor].as<op::Call>();
  if (call == nullptr) return std::nullopt;
  return call->routine->kind == RoutineKind::GlslKernel || call->routine->is_on_cpu() ? Language::Glsl : Language::Cuda;
}

// Each change of language may cost a split, so steps between two of one language take theirs.
std::vector<Language> choose_languages(const Graph& graph, const Target& target, const std::vector<Step>& steps) {
  std::vector<Language> languages;
  Language before = Language::Glsl;
  for (size_t index = 0; index < steps.size(); ++index) {
    const std::optional<Language> fixed = fixed_language(graph, target, steps[index]);
    if (!fixed) continue;
    languages.resize(index, before == *fixed ? before : target.language);
    languages.push_back(before = *fixed);
  }
  languages.resize(steps.size(), target.language);
  return languages;
}

class ProgramWriter {
 public:
  ProgramWriter(const Graph& graph, const Target& target, const ProgramOptions& options)
      : graph_(graph), target_(target), options_(options), plan_(make_plan(graph, target, options.fp32)) {
    plan_.texels = options.texels;
  }

  Program run() && {
    plan_.watch.sanitizes = options_.sanitize;
    if (options_.watch) {
      program_.tallies = plan_.watch.tallies = static_cast<StorageId>(plan_.storages.size());
      plan_.storages.push_back({.shape = {static_cast<int64_t>(tally_bytes(graph_) / 4)}});
    }
    const std::vector<Language> languages = choose_languages(graph_, target_, plan_.steps);
    for (const Stage stage : {Stage::Read, Stage::Network, Stage::Write}) {
      for (size_t index = 0; index < languages.size(); ++index) {
        const Step& step = plan_.steps[index];
        if (step.stage != stage) continue;
        language_ = languages[index];
        !step.tensors.empty() ? add_call(step) : step.conv ? add_matrix_conv(step) : add_loop(step);
      }
      if (options_.watch && stage != Stage::Network) add_watch(stage);
    }
    find_lifetimes();
    find_values();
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

  void add_call(const Step& step) {
    Launch launch = describe_call(graph_, plan_, step);
    launch.arguments = call_arguments(graph_, step);
    launch.kernel = -1;
    const Routine& routine = *launch.call->routine;
    if (routine.kind == RoutineKind::GlslKernel || routine.kind == RoutineKind::CudaKernel) {
      const auto [x, y, z] = routine.block;
      if (x * y * z > target_.max_threads) {
        fail(ErrorCode::Unsupported, "{} has {} threads in a block, and this device allows {}", routine.name, x * y * z,
             target_.max_threads);
      }
      launch.groups = launch.call->grid;
      launch.kernel = add_kernel(generate_user_kernel(*launch.call, launch.arguments));
      program_.kernels[launch.kernel].threads_y = y;
      program_.kernels[launch.kernel].threads_z = z;
      program_.kernels[launch.kernel].is_users = true;
    }
    if (!has_room_for(launch.arguments) && !routine.run_in_place) {
      fail(ErrorCode::Unsupported,
           "{} has more tensors, extents and parameters than this device can give one launch\n"
           "  join some of its images into one tensor",
           routine.name);
    }
    program_.launches.push_back(std::move(launch));
  }

  void add_watch(Stage stage) {
    constexpr size_t kPortsInALaunch = 5;
    const Step step{.stage = stage};
    const auto bytes = static_cast<int64_t>(tally_bytes(graph_));
    language_ = Language::Glsl;
    if (stage == Stage::Write) {
      return add_launch(step, {.stage = stage, .label = "watch", .summary = "report", .bytes = bytes},
                        generate_report_kernel);
    }
    const std::vector<int> ports = watched_inputs(graph_, plan_.watch);
    for (size_t first = 0; first < ports.size(); first += kPortsInALaunch) {
      const auto some = std::span(ports).subspan(first, std::min(kPortsInALaunch, ports.size() - first));
      add_launch(step, {.stage = stage, .label = "watch", .summary = "count", .bytes = bytes},
                 [&](KernelFrame& frame) { return generate_counting_kernel(frame, some); });
    }
  }

  bool has_room_for(const std::vector<Argument>& arguments) const {
    const int most_bytes = std::min<int>(language_ == Language::Glsl ? target_.push_constant_bytes : INT32_MAX,
                                         sizeof(Dispatch::arguments));
    return std::cmp_less_equal(4 * (kAddressWords + arguments.size()), most_bytes);
  }

  void add_launch(const Step& step, Launch launch, const std::function<KernelText(KernelFrame&)>& generate) {
    for (const bool few_arguments : {false, true}) {
      KernelFrame frame(graph_, plan_, step, language_, few_arguments);
      KernelText text = generate(frame);
      launch.arguments = frame.arguments(std::ssize(program_.constants) / kCellBytes);
      if (!has_room_for(launch.arguments)) continue;
      add_constants(frame.tables());
      launch.groups = text.groups;
      launch.kernel = add_kernel(std::move(text));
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

  int add_kernel(KernelText text) {
    if (language_ == Language::Cuda) text.source.insert(0, fmt::format("#define KERNEL_NAME {}\n", text.name));
    const auto [found, added] = kernels_.try_emplace(text.source, static_cast<int>(program_.kernels.size()));
    if (added) {
      program_.kernels.push_back({language_, std::move(text.name), std::move(text.source),
                                  static_cast<uint32_t>(text.threads), static_cast<uint32_t>(text.subgroup_size),
                                  static_cast<uint32_t>(text.shared_bytes)});
    }
    return found->second;
  }

  // A tensor lives from the first launch that is given it to the last.
  void find_lifetimes() {
    for (const Storage& storage : plan_.storages)
      program_.tensors.push_back({storage.bytes(), INT32_MAX, 0, {}, storage});
    for (int index = 0; index < std::ssize(program_.launches); ++index) {
      for (const Argument& argument : program_.launches[index].arguments) {
        if (argument.kind != Argument::Kind::TensorOffset) continue;
        ArenaTensor& tensor = program_.tensors[argument.index];
        tensor.first_launch = std::min(tensor.first_launch, index);
        tensor.last_launch = index;
      }
    }
    if (program_.tallies) program_.tensors[*program_.tallies].first_launch = 0;  // and the report is the last launch
  }

  void find_values() {
    std::map<ValueId, const Step*> calls;
    for (const Step& step : plan_.steps) {
      if (!step.tensors.empty()) calls[*step.anchor] = &step;
      if (step.stage == Stage::Write) continue;
      for (const Store& store : step.stores) program_.tensors[store.destination].value = store.value;
    }
    for (ValueId value = 0; value < std::ssize(graph_.nodes); ++value) {
      const auto* result = graph_[value].as<op::Result>();
      if (result == nullptr || !calls.contains(graph_[value].inputs[0])) continue;
      const Step& call = *calls[graph_[value].inputs[0]];
      const size_t inputs = graph_[*call.anchor].as<op::Call>()->routine->inputs.size();
      program_.tensors[call.tensors[inputs + result->index]].value = value;
    }
  }

  const Graph& graph_;
  const Target& target_;
  const ProgramOptions& options_;
  Plan plan_;
  Program program_;
  std::map<std::string, int> kernels_;  // by source
  Language language_ = Language::Glsl;  // of the step in hand
  bool reversed_ = false;
};

}  // namespace
}  // namespace tensorpass::compiler

namespace tensorpass {

Program generate_program(const Graph& graph, const Target& target, const ProgramOptions& options) {
  return compiler::ProgramWriter(graph, target, options).run();
}

}  // namespace tensorpass
