// Runs a pass with no device: its networks in ONNX Runtime, and its bindings in the interpreter.
#pragma once

#include "pass/history.h"

namespace tensorpass {

// Makes a graph's inputs from frames in host memory, and from the history that it is given to keep.
class HostInputs {
 public:
  explicit HostInputs(const Graph& graph) : graph_(graph), continuity_(graph.symbols.size()) {}

  std::vector<Tensor> gather(const FrameBindings& frame, Symbols symbols);
  // Each output that is history, in turn, after a frame that did not fail.
  void keep(Tensor history) { history_.push_back(std::move(history)); }
  void reset() { continuity_.reset(); }

 private:
  const Graph& graph_;
  Continuity continuity_;
  std::vector<Tensor> history_;
};

class HostRun {
 public:
  explicit HostRun(std::shared_ptr<Build> build) : build_(std::move(build)), inputs_(build_->graph()) {}

  Build& build() const { return *build_; }
  // On each binding's `host_data`. False if the frame is empty.
  bool run(const FrameBindings& frame, uint64_t frame_number);

 private:
  void watch(size_t port, uint64_t frame_number, Tensor& tensor) const;

  std::shared_ptr<Build> build_;
  HostInputs inputs_;
};

}  // namespace tensorpass
