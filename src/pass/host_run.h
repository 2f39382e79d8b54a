// Runs a pass with no device: its networks in ONNX Runtime, and its bindings in the interpreter.
#pragma once

#include "pass/history.h"

namespace tensorpass {

class HostRun {
 public:
  explicit HostRun(std::shared_ptr<Build> build)
      : build_(std::move(build)), continuity_(build_->graph().symbols.size()) {}

  Build& build() const { return *build_; }
  // On each binding's `host_data`.
  void run(const FrameBindings& frame);

 private:
  std::shared_ptr<Build> build_;
  Continuity continuity_;
  std::vector<Tensor> history_;
};

}  // namespace tensorpass
