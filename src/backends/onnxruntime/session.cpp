// ONNX Runtime's C API behind two small classes.
#include "backends/onnxruntime/session.h"

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <mutex>

#include "base/dynamic_library.h"
#include "base/error.h"
#include "model/onnx/baked_sizes.h"
#include "model/onnx/import.h"

namespace tensorpass {
namespace {

// The oldest version of the API that has all that is used here, so that older libraries load too.
constexpr uint32_t kApiVersion = 16;

template <typename T>
using Owned = std::unique_ptr<T, void(ORT_API_CALL*)(T*)>;
using Shapes = std::vector<std::vector<int64_t>>;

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
    const Owned<OrtStatus> owned(status, api.ReleaseStatus);
    fail(code, "{}: ONNX Runtime says: {}", subject, api.GetErrorMessage(status));
  }
};

Owned<OrtValue> make_value(const Checker& check, const TensorSignature& input, const Tensor& tensor) {
  const OrtApi& api = check.api;
  const std::string raw = onnx::encode_tensor(input.element_type, tensor);
  const Dim count = element_count({tensor.shape.begin(), tensor.shape.end()});
  if (count != std::ssize(tensor.floats) + std::ssize(tensor.ints)) {
    fail(ErrorCode::InvalidInput, "{}: input '{}' does not fill its shape", check.subject, input.name);
  }
  OrtAllocator* allocator = nullptr;
  check(api.GetAllocatorWithDefaultOptions(&allocator));
  OrtValue* made = nullptr;
  const auto type = static_cast<ONNXTensorElementDataType>(input.element_type);
  check(api.CreateTensorAsOrtValue(allocator, tensor.shape.data(), tensor.shape.size(), type, &made));
  Owned<OrtValue> value(made, api.ReleaseValue);
  void* data = nullptr;
  check(api.GetTensorMutableData(made, &data));
  raw.copy(static_cast<char*>(data), raw.size());
  return value;
}

Tensor read_value(const Checker& check, const TensorSignature& output, OrtValue* value) {
  const OrtApi& api = check.api;
  OrtTensorTypeAndShapeInfo* made = nullptr;
  check(api.GetTensorTypeAndShape(value, &made));
  const Owned<OrtTensorTypeAndShapeInfo> info(made, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType given_type{};
  size_t rank = 0;
  size_t count = 0;
  check(api.GetTensorElementType(made, &given_type));
  check(api.GetDimensionsCount(made, &rank));
  check(api.GetTensorShapeElementCount(made, &count));
  std::vector<int64_t> shape(rank);
  check(api.GetDimensions(made, shape.data(), rank));
  const auto type = static_cast<onnx::ElementType>(given_type);
  if (!onnx::ir_type(type))
    fail(ErrorCode::Unsupported, "{}: output '{}' holds {} elements", check.subject, output.name, to_string(type));
  void* data = nullptr;
  check(api.GetTensorMutableData(value, &data));
  const size_t bytes = (count * static_cast<size_t>(onnx::bit_width(type)) + 7) / 8;
  return onnx::decode_tensor(type, shape, {static_cast<const char*>(data), bytes});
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
void check_reflections(const Model& model, const Shapes& shapes) {
  Graph graph;
  try {
    graph = import_network(model, shapes);
  } catch (const UnsupportedModel&) {
    return;  // its extents cannot be known here
  }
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

std::vector<const char*> names_of(const std::vector<TensorSignature>& tensors) {
  std::vector<const char*> names;
  names.reserve(tensors.size());
  for (const TensorSignature& tensor : tensors) names.push_back(tensor.name.c_str());
  return names;
}

}  // namespace

struct OnnxRuntime::State {
  const OrtApi* api = nullptr;
  std::string version;
  Owned<OrtEnv> environment{nullptr, nullptr};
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
  OrtEnv* environment = nullptr;
  check(api.CreateEnv(ORT_LOGGING_LEVEL_FATAL, "tensorpass", &environment));
  state_->environment = {environment, api.ReleaseEnv};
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

struct OnnxSession::State {
  std::shared_ptr<const OnnxRuntime> runtime;
  std::shared_ptr<const Model> model;
  std::shared_ptr<OrtSession> as_declared;

  std::mutex mutex;
  Shapes latest_shapes;
  std::shared_ptr<OrtSession> latest;

  const OrtApi& api() const { return *runtime->state_->api; }

  std::shared_ptr<OrtSession> open(const std::string& bytes) const {
    const Checker check{api(), ErrorCode::Unsupported, model->name};
    OrtSessionOptions* made = nullptr;
    check(api().CreateSessionOptions(&made));
    const Owned<OrtSessionOptions> options(made, api().ReleaseSessionOptions);
    check(api().SetSessionLogSeverityLevel(made, ORT_LOGGING_LEVEL_FATAL));
    // Its integer kernels round differently from the graph, and saturate on some processors.
    check(api().AddSessionConfigEntry(made, "session.disable_quant_qdq", "1"));
    // Idle threads must not take the host's processors between frames.
    check(api().AddSessionConfigEntry(made, "session.intra_op.allow_spinning", "0"));
    check(api().AddSessionConfigEntry(made, "session.model_external_initializers_file_folder_path",
                                      model->proto->folder.c_str()));
    OrtSession* session = nullptr;
    check(api().CreateSessionFromArray(runtime->state_->environment.get(), bytes.data(), bytes.size(), made, &session));
    return {session, api().ReleaseSession};
  }

  std::shared_ptr<OrtSession> open_resized(const Shapes& shapes) const {
    try {
      return open(onnx::bytes_for_shapes(*model, shapes));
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

  std::shared_ptr<OrtSession> session_for(const Shapes& shapes) {
    const std::scoped_lock lock(mutex);
    if (latest && shapes == latest_shapes) return latest;
    if (has_reflecting_pad(*model)) check_reflections(*model, shapes);
    latest = onnx::declares_shapes(*model, shapes) ? as_declared : open_resized(shapes);
    latest_shapes = shapes;
    return latest;
  }
};

OnnxSession::OnnxSession(std::shared_ptr<const OnnxRuntime> runtime, std::shared_ptr<const Model> model)
    : state_(std::make_unique<State>()) {
  state_->runtime = std::move(runtime);
  state_->model = std::move(model);
  state_->as_declared = state_->open(onnx::bytes_for_shapes(*state_->model));
}

OnnxSession::~OnnxSession() = default;

std::vector<Tensor> OnnxSession::run(std::span<const Tensor> inputs) const {
  const Model& model = *state_->model;
  const OrtApi& api = state_->api();
  const Checker check{api, ErrorCode::InvalidInput, model.name};
  if (inputs.size() != model.inputs.size()) {
    fail(ErrorCode::InvalidInput, "{}: it takes {} inputs, and {} were given", model.name, model.inputs.size(),
         inputs.size());
  }
  Shapes shapes;
  std::vector<Owned<OrtValue>> owned;
  std::vector<const OrtValue*> given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes.push_back(inputs[i].shape);
    given.push_back(owned.emplace_back(make_value(check, model.inputs[i], inputs[i])).get());
  }
  const std::shared_ptr<OrtSession> session = state_->session_for(shapes);
  std::vector<OrtValue*> results(model.outputs.size());
  OrtStatus* status = api.Run(session.get(), nullptr, names_of(model.inputs).data(), given.data(), given.size(),
                              names_of(model.outputs).data(), results.size(), results.data());
  for (OrtValue* result : results) owned.emplace_back(result, api.ReleaseValue);
  check(status);
  std::vector<Tensor> outputs;
  outputs.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) outputs.push_back(read_value(check, model.outputs[i], results[i]));
  return outputs;
}

}  // namespace tensorpass
