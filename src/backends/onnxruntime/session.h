// Runs a model on host tensors through ONNX Runtime, which is opened at run time.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/onnx/model.h"
#include "model/tensor.h"

namespace tensorpass {

// The library and its environment. Thread-safe.
class OnnxRuntime {
 public:
  // Fails with Unavailable, giving the reason.
  OnnxRuntime();
  ~OnnxRuntime();
  OnnxRuntime(const OnnxRuntime&) = delete;
  OnnxRuntime& operator=(const OnnxRuntime&) = delete;

  const std::string& version() const;
  // Those that this build has, such as "CPUExecutionProvider".
  std::vector<std::string> providers() const;

 private:
  friend class OnnxSession;
  struct State;
  std::unique_ptr<State> state_;
};

// Thread-safe.
class OnnxSession {
 public:
  // Fails with Unsupported if ONNX Runtime refuses the model.
  OnnxSession(std::shared_ptr<const OnnxRuntime> runtime, std::shared_ptr<const Model> model);
  ~OnnxSession();
  OnnxSession(const OnnxSession&) = delete;
  OnnxSession& operator=(const OnnxSession&) = delete;

  // One tensor for each of Model::inputs and Model::outputs; element types are converted both ways. A model that fixes
  // its size runs at the sizes that append_network allows. Fails with InvalidInput on shapes that do not fit.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tensorpass
