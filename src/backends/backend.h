// A pass's graph, compiled and loaded for one device.
#pragma once

#include <memory>
#include <optional>

#include "backends/tuning.h"
#include "backends/workspace.h"

namespace tensorpass {

// Thread-safe.
class Backend {
 public:
  // `platform` and `graph`, which has been through the rewrites, must outlive it. Fails with InvalidInput, naming the
  // file and line, if a user's code does not compile.
  Backend(const Platform& platform, const Graph& graph, Target target, CudaRoute route, PassOptions options);

  const Target& target() const { return target_; }
  CudaRoute route() const { return route_; }
  const PassOptions& options() const { return options_; }
  uint64_t weight_bytes() const { return loaded_->program().constants.size(); }
  const PortTexels& texels() const { return options_.texels; }
  size_t split_count() const { return split_count_; }
  // Null if there is no split.
  const Timelines* timelines() const { return timelines_ ? &*timelines_ : nullptr; }

  // Whether a workspace for these sizes stays within the memory budget and the device's limits.
  bool can_hold(Symbols symbols) const { return holds(loaded_->program(), symbols); }
  // It must not outlive the back end.
  std::unique_ptr<Workspace> reserve(Symbols symbols) const;

 private:
  Program generate(Tilings tilings) const;
  Program first_program() const;
  std::shared_ptr<const LoadedProgram> load(Program program) const;
  bool holds(const Program& program, Symbols symbols) const;
  std::vector<TimedLaunch> time(const Tilings& tilings, Symbols symbols) const;
  std::shared_ptr<const LoadedProgram> tuned(Symbols symbols) const;

  const Platform& platform_;
  const Graph& graph_;
  Target target_;
  CudaRoute route_;
  PassOptions options_;
  std::shared_ptr<const LoadedProgram> loaded_;
  size_t split_count_ = 0;
  std::optional<Timelines> timelines_;
};

}  // namespace tensorpass
