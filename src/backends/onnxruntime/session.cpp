// ONNX Runtime's C API behind two small classes.
#include "backends/onnxruntime/session.h"

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <mutex>

#include "backends/onnxruntime/port_data.h"
#include "base/dynamic_library.h"
#include "base/error.h"
#include "base/limits.h"
#include "model/onnx/baked_sizes.h"
#include "model/onnx/conversions.h"
#include "model/onnx/import.h"

namespace tensorpass {
namespace {

// The oldest version of the API that has all that is used here, so that older libraries load too.
constexpr uint32_t kApiVersion = 16;

template <typename T>
using OrtOwned = std::unique_ptr<T, void(ORT_API_CALL*)(T*)>;

std::vector<std::string> library_candidates() {
#if defined(_WIN32)
  const std::string name = "onnxruntime.dll";
#elif defined(__APPLE__)
  const std::string name = "libonnxruntime.dylib";
#else
  const std::string name = "libonnxruntime.so.1";
#endif
  return {module_directory() + "/" + name, name};
}

// Turns the API's statuses into errors that open with `subject`.
struct Checker {
  const OrtApi& api;
  ErrorCode code;
  std::string_view subject;

  void operator()(OrtStatus* status) const {
    if (status == nullptr) return;
    const OrtOwned<OrtStatus> owned(status, api.ReleaseStatus);
    fail(code, "{}: ONNX Runtime says: {}", subject, api.GetErrorMessage(status));
  }

  // Calls a function whose last parameter receives an object.
  template <typename T, typename Create, typename... Arguments>
  OrtOwned<T> make(void(ORT_API_CALL* release)(T*), Create create, Arguments... arguments) const {
    T* made = nullptr;
    (*this)(create(arguments..., &made));
    return {made, release};
  }
};

template <typename Options, typename Update>
void set_options(const Checker& check, Options* options, Update update,
                 const std::map<std::string, std::string>& given) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  check(update(options, keys.data(), values.data(), keys.size()));
}

void append_providers(const OrtApi& api, OrtSessionOptions* session, const GpuProviders& gpu) {
  const Checker check{api, ErrorCode::Unavailable, "TensorRT could not be started"};
  std::map<std::string, std::string> options{{"device_id", std::to_string(gpu.device)}};
  const auto cuda = check.make(api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions);
  set_options(check, cuda.get(), api.UpdateCUDAProviderOptions, options);
  options.insert(gpu.tensorrt_options.begin(), gpu.tensorrt_options.end());
  const auto tensorrt = check.make(api.ReleaseTensorRTProviderOptions, api.CreateTensorRTProviderOptions);
  set_options(check, tensorrt.get(), api.UpdateTensorRTProviderOptions, options);
  // After the others, whose update would undo it.
  check(api.UpdateCUDAProviderOptionsWithValue(cuda.get(), "user_compute_stream", gpu.stream));
  check(api.UpdateTensorRTProviderOptionsWithValue(tensorrt.get(), "user_compute_stream", gpu.stream));
  check(api.SessionOptionsAppendExecutionProvider_TensorRT_V2(session, tensorrt.get()));
  check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(session, cuda.get()));
}

// The inputs and outputs of one run.
class Binding {
 public:
  Binding(const Checker& check, OrtSession* session, const std::optional<GpuProviders>& gpu)
      : check_(check),
        api_(check.api),
        session_(session),
        memory_(check.make(api_.ReleaseMemoryInfo, api_.CreateMemoryInfo, gpu ? "Cuda" : "Cpu", OrtDeviceAllocator,
                           gpu ? gpu->device : 0, OrtMemTypeDefault)),
        options_(check.make(api_.ReleaseRunOptions, api_.CreateRunOptions)),
        binding_(check.make(api_.ReleaseIoBinding, api_.CreateIoBinding, session)) {
    check(api_.AddRunConfigEntry(options_.get(), "disable_synchronize_execution_providers", "1"));
  }

  void bind_input(size_t index, const TensorSignature& input, const DenseTensor& tensor) const {
    check_(api_.BindInput(binding_.get(), onnx::dense_input_name(index).c_str(), wrap(input, tensor).get()));
  }
  void bind_output(size_t index, const TensorSignature& output, const DenseTensor& tensor) const {
    check_(api_.BindOutput(binding_.get(), onnx::dense_output_name(index).c_str(), wrap(output, tensor).get()));
  }
  // ONNX Runtime makes room for it.
  void ask_for_output(size_t index) const {
    check_(api_.BindOutputToDevice(binding_.get(), onnx::dense_output_name(index).c_str(), memory_.get()));
  }

  void run() const { check_(api_.RunWithBinding(session_, options_.get(), binding_.get())); }

  // In the order in which they were bound.
  std::vector<OrtOwned<OrtValue>> outputs() const {
    OrtAllocator* allocator = nullptr;
    check_(api_.GetAllocatorWithDefaultOptions(&allocator));
    OrtValue** values = nullptr;
    size_t count = 0;
    check_(api_.GetBoundOutputValues(binding_.get(), allocator, &values, &count));
    std::vector<OrtOwned<OrtValue>> owned;
    for (OrtValue* value : std::span(values, count)) owned.emplace_back(value, api_.ReleaseValue);
    check_(api_.AllocatorFree(allocator, values));
    return owned;
  }

 private:
  OrtOwned<OrtValue> wrap(const TensorSignature& port, const DenseTensor& tensor) const {
    const onnx::ElementType type = onnx::dense_type(port.element_type);
    if (type == onnx::ElementType::Undefined) {
      fail(ErrorCode::Unsupported, "{}: '{}' holds {} elements", check_.subject, port.name,
           to_string(port.element_type));
    }
    size_t bytes = sizeof(float);
    for (const int64_t extent : tensor.shape) bytes *= static_cast<size_t>(extent);
    return check_.make(api_.ReleaseValue, api_.CreateTensorWithDataAsOrtValue, memory_.get(), tensor.data, bytes,
                       tensor.shape.data(), tensor.shape.size(), static_cast<ONNXTensorElementDataType>(type));
  }

  Checker check_;
  const OrtApi& api_;
  OrtSession* session_;
  OrtOwned<OrtMemoryInfo> memory_;
  OrtOwned<OrtRunOptions> options_;
  OrtOwned<OrtIoBinding> binding_;
};

Tensor read_value(const Checker& check, Type type, OrtValue* value) {
  const OrtApi& api = check.api;
  const auto info = check.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value);
  size_t rank = 0;
  check(api.GetDimensionsCount(info.get(), &rank));
  std::vector<int64_t> shape(rank);
  check(api.GetDimensions(info.get(), shape.data(), rank));
  void* data = nullptr;
  check(api.GetTensorMutableData(value, &data));
  return read_dense(type, std::move(shape), data);
}

bool has_reflecting_pad(const Model& model) {
  const auto reflects = [](const onnx::NodeProto& node) {
    return node.op_type == "Pad" && std::ranges::count(node.attributes, "reflect", &onnx::Attribute::text) != 0;
  };
  const auto in_function = [&](const onnx::FunctionProto& each) { return std::ranges::any_of(each.nodes, reflects); };
  return std::ranges::any_of(model.proto->graph.nodes, reflects) ||
         std::ranges::any_of(model.proto->functions, in_function);
}

// Asked to reflect more than once, ONNX Runtime reads outside the tensor and reports nothing.
void check_reflections(const Model& model, const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const auto* pad = node.as<op::Pad>();
    if (pad == nullptr || pad->mode != PadMode::Reflect) continue;
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      const Dim& extent = graph[node.inputs[0]].shape[axis];
      const Dim amount = max(pad->before[axis], node.shape[axis] - extent - pad->before[axis]);
      if (!known_at_least(amount, extent)) continue;
      fail(ErrorCode::InvalidInput,
           "{}: node '{}' reflects {} elements of an axis of {}, which ONNX Runtime gets wrong\n"
           "  use a larger input, or another back end",
           model.name, node.name, amount.to_string(), extent.to_string());
    }
  }
}

// Refuses what ONNX Runtime would get wrong, or would try to fill all memory with.
void check_extents(const Model& model, const TensorShapes& shapes) {
  Graph graph;
  try {
    graph = import_network(model, shapes);
  } catch (const UnsupportedModel&) {
    return;  // its extents cannot be known here
  } catch (const Error&) {
    if (has_reflecting_pad(model)) throw;
    return;  // ONNX Runtime has the last word
  }
  check_reflections(model, graph);
  constexpr int64_t kMostElements = limits::kTensorBytes / 2;  // as many as a GPU's fp16 tensor
  for (const Node& node : graph.nodes) {
    if (node.type != Type::Float || known_at_least(kMostElements, element_count(node.shape))) continue;
    fail(ErrorCode::InvalidInput,
         "{}: node '{}' gives {}, which is past the limit of {} elements\n  use a smaller input", model.name, node.name,
         to_string(node.shape), kMostElements);
  }
}

}  // namespace

struct OnnxRuntime::State {
  const OrtApi* api = nullptr;
  std::string version;
  OrtOwned<OrtEnv> environment{nullptr, nullptr};
};

OnnxRuntime::OnnxRuntime() : state_(std::make_unique<State>()) {
  const DynamicLibrary library("ONNX Runtime", "TENSORPASS_ONNXRUNTIME_LIBRARY", library_candidates());
  decltype(&OrtGetApiBase) get_base = nullptr;
  library.load(get_base, "OrtGetApiBase");
  state_->version = get_base()->GetVersionString();
  state_->api = get_base()->GetApi(kApiVersion);
  if (state_->api == nullptr) {
    fail(ErrorCode::Unavailable, "{} is ONNX Runtime {}\n  install version 1.{} or later", library.path(),
         state_->version, kApiVersion);
  }
  const OrtApi& api = *state_->api;
  const Checker check{api, ErrorCode::Unavailable, library.path()};
  state_->environment = check.make(api.ReleaseEnv, api.CreateEnv, ORT_LOGGING_LEVEL_FATAL, "tensorpass");
}

OnnxRuntime::~OnnxRuntime() = default;

const std::string& OnnxRuntime::version() const { return state_->version; }

std::vector<std::string> OnnxRuntime::providers() const {
  const Checker check{*state_->api, ErrorCode::Unavailable, "listing the providers"};
  char** names = nullptr;
  int count = 0;
  check(check.api.GetAvailableProviders(&names, &count));
  std::vector<std::string> all(names, names + count);
  check(check.api.ReleaseAvailableProviders(names, count));
  return all;
}

void OnnxRuntime::require_tensorrt() const {
  if (std::ranges::count(providers(), "TensorrtExecutionProvider") == 0) {
    fail(ErrorCode::Unavailable,
         "ONNX Runtime {} was built without TensorRT's provider\n"
         "  install TensorRT and ONNX Runtime's GPU build, and name that in TENSORPASS_ONNXRUNTIME_LIBRARY",
         version());
  }
}

void OnnxRuntime::try_providers(const GpuProviders& gpu) const {
  const OrtApi& api = *state_->api;
  const Checker check{api, ErrorCode::Unavailable, "trying the providers"};
  append_providers(api, check.make(api.ReleaseSessionOptions, api.CreateSessionOptions).get(), gpu);
}

struct OnnxSession::State {
  std::shared_ptr<const OnnxRuntime> runtime;
  std::shared_ptr<const Model> model;
  SessionOptions settings;

  std::mutex mutex;
  std::shared_ptr<OrtSession> as_declared;
  TensorShapes latest_shapes;
  std::shared_ptr<OrtSession> latest;

  const OrtApi& api() const { return *runtime->state_->api; }

  std::shared_ptr<OrtSession> open(const TensorShapes& shapes) const {
    std::string bytes = onnx::bytes_for_shapes(*model, shapes);
    if (settings.half_precision) bytes = onnx::in_half_precision(*model, bytes, settings.fp32_nodes);
    bytes = onnx::with_dense_ports(*model, bytes);
    const Checker check{api(), ErrorCode::Unsupported, model->name};
    const auto options = check.make(api().ReleaseSessionOptions, api().CreateSessionOptions);
    OrtSessionOptions* made = options.get();
    check(api().SetSessionLogSeverityLevel(made, ORT_LOGGING_LEVEL_FATAL));
    // Its integer kernels round differently from the graph, and saturate on some processors.
    check(api().AddSessionConfigEntry(made, "session.disable_quant_qdq", "1"));
    // Idle threads must not take the host's processors between frames.
    check(api().AddSessionConfigEntry(made, "session.intra_op.allow_spinning", "0"));
    check(api().AddSessionConfigEntry(made, "session.model_external_initializers_file_folder_path",
                                      model->proto->folder.c_str()));
    if (settings.gpu) append_providers(api(), made, *settings.gpu);
    return check.make(api().ReleaseSession, api().CreateSessionFromArray, runtime->state_->environment.get(),
                      bytes.data(), bytes.size(), made);
  }

  std::shared_ptr<OrtSession> open_resized(const TensorShapes& shapes) const {
    try {
      return open(shapes);
    } catch (const UnsupportedModel&) {
      std::string declared;
      for (const TensorSignature& input : model->inputs) {
        declared += fmt::format("\n  input '{}' is {}", input.name, to_string(input));
      }
      fail(ErrorCode::InvalidInput,
           "{}: it has operators that only ONNX Runtime knows, and so runs only at the size that it declares{}",
           model->name, declared);
    }
  }

  std::shared_ptr<OrtSession> session_for(const TensorShapes& shapes) {
    const std::scoped_lock lock(mutex);
    if (latest && shapes == latest_shapes) return latest;
    check_extents(*model, shapes);
    const bool declared = onnx::declares_shapes(*model, shapes);
    if (declared && !as_declared) as_declared = open({});
    latest = declared ? as_declared : open_resized(shapes);
    latest_shapes = shapes;
    return latest;
  }

  // Binds the inputs, and has `finish` bind the outputs and run.
  template <typename Finish>
  void with_inputs(std::span<const DenseTensor> inputs, const Finish& finish) {
    if (inputs.size() != model->inputs.size()) {
      fail(ErrorCode::InvalidInput, "{}: it takes {} inputs, and {} were given", model->name, model->inputs.size(),
           inputs.size());
    }
    TensorShapes shapes;
    for (const DenseTensor& input : inputs) shapes.push_back(input.shape);
    const std::shared_ptr<OrtSession> session = session_for(shapes);
    const Binding binding({api(), ErrorCode::InvalidInput, model->name}, session.get(), settings.gpu);
    for (size_t index = 0; index < inputs.size(); ++index)
      binding.bind_input(index, model->inputs[index], inputs[index]);
    finish(binding);
  }
};

OnnxSession::OnnxSession(std::shared_ptr<const OnnxRuntime> runtime, std::shared_ptr<const Model> model,
                         SessionOptions options)
    : state_(std::make_unique<State>()) {
  state_->runtime = std::move(runtime);
  state_->model = std::move(model);
  state_->settings = std::move(options);
  if (state_->settings.first_shapes.empty()) {
    state_->as_declared = state_->open({});
  } else {
    state_->session_for(state_->settings.first_shapes);
  }
}

OnnxSession::~OnnxSession() = default;

void OnnxSession::run_in_place(std::span<const DenseTensor> inputs, std::span<const DenseTensor> outputs) const {
  state_->with_inputs(inputs, [&](const Binding& binding) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index].data != nullptr) binding.bind_output(index, state_->model->outputs[index], outputs[index]);
    }
    binding.run();
  });
}

std::vector<Tensor> OnnxSession::run(std::span<const Tensor> inputs) const {
  const Model& model = *state_->model;
  std::vector<std::vector<std::byte>> memory;
  std::vector<DenseTensor> dense;
  for (const Tensor& input : inputs) {
    // One more element, so that an empty tensor has an address too.
    memory.emplace_back((input.floats.size() + input.ints.size() + 1) * sizeof(float));
    write_dense(input, memory.back().data());
    dense.push_back({memory.back().data(), input.shape});
  }
  std::vector<Tensor> outputs(model.outputs.size());
  state_->with_inputs(dense, [&](const Binding& binding) {
    std::vector<size_t> held;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (onnx::ir_type(model.outputs[index].element_type)) binding.ask_for_output(held.emplace_back(index));
    }
    binding.run();
    const Checker check{state_->api(), ErrorCode::InvalidInput, model.name};
    auto index = held.begin();
    for (const OrtOwned<OrtValue>& value : binding.outputs()) {
      outputs[*index] = read_value(check, *onnx::ir_type(model.outputs[*index].element_type), value.get());
      ++index;
    }
  });
  return outputs;
}

}  // namespace tensorpass
