// A network in ONNX Runtime, with the graphs of its bindings on either side.
#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/onnxruntime/session.h"
#include "model/bindings.h"

namespace tensorpass {

// The extents of a shape at these symbols.
std::vector<int64_t> evaluate_shape(const Shape& shape, Symbols symbols);

// Immutable and thread-safe.
class CpuNetwork {
 public:
  // Fails with Unavailable without ONNX Runtime, and with Unsupported if that refuses the model.
  CpuNetwork(const std::shared_ptr<const Model>& model, const Bindings& bindings);

  const Graph& before() const { return graphs_.before; }
  const Graph& after() const { return graphs_.after; }
  Signature signature() const { return {before(), after()}; }
  uint64_t weight_bytes() const { return weight_bytes_; }

  // From the outputs of before() to the last inputs of after().
  std::vector<Tensor> run_network(std::span<const Tensor> inputs, Symbols symbols) const;
  // From the pass's inputs to its outputs, with the bindings in the interpreter.
  std::vector<Tensor> run_pass(std::vector<Tensor> inputs, Symbols symbols) const;

 private:
  std::vector<Tensor> bound_outputs(std::span<const Tensor> inputs) const;

  OnnxSession session_;
  std::vector<size_t> output_indices_;  // in the model, of each output binding
  SurroundingGraphs graphs_;
  uint64_t weight_bytes_;
};

}  // namespace tensorpass
