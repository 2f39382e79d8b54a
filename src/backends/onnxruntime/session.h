// Runs a model through ONNX Runtime, which is opened at run time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/onnx/model.h"
#include "model/routine.h"
#include "model/tensor.h"

namespace tensorpass {

struct GpuProviders;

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
  // These fail with Unavailable, giving the reason: if this build lacks the provider, and if its libraries do not load.
  void require_tensorrt() const;
  void try_providers(const GpuProviders& gpu) const;

 private:
  friend class OnnxSession;
  struct State;
  std::unique_ptr<State> state_;
};

using TensorShapes = std::vector<std::vector<int64_t>>;

// TensorRT's provider, with CUDA's behind it for the nodes that TensorRT refuses. Both work on the one stream.
struct GpuProviders {
  int device = 0;
  void* stream = nullptr;
  std::map<std::string, std::string> tensorrt_options;
};

struct SessionOptions {
  bool half_precision = false;  // see onnx::in_half_precision
  std::vector<std::string> fp32_nodes;
  TensorShapes first_shapes;        // of the inputs that it is opened for; by default, as the model declares them
  std::optional<GpuProviders> gpu;  // by default, the CPU's
};

// Its calls take one tensor for each of Model::inputs and Model::outputs, and convert their elements both ways. A model
// that fixes its size runs at the sizes that append_network allows. Thread-safe.
class OnnxSession {
 public:
  // Fails with Unsupported if ONNX Runtime refuses the model, and with Unavailable if a provider cannot start.
  OnnxSession(std::shared_ptr<const OnnxRuntime> runtime, std::shared_ptr<const Model> model,
              SessionOptions options = {});
  ~OnnxSession();
  OnnxSession(const OnnxSession&) = delete;
  OnnxSession& operator=(const OnnxSession&) = delete;

  // In the memory that the providers work on. An output with no data is not wanted. On the GPU this only enqueues.
  // Fails with InvalidInput on shapes that do not fit.
  void run_in_place(std::span<const DenseTensor> inputs, std::span<const DenseTensor> outputs) const;
  // On the CPU, for outputs whose shapes are not known. One whose elements the IR cannot hold is left empty.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tensorpass
