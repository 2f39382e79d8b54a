// Gives the provider its options, and keeps its engines in the library's cache.
#include "backends/onnxruntime/tensorrt.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/onnxruntime/external_network.h"
#include "backends/package/package.h"
#include "base/file.h"
#include "base/path.h"
#include "gpu/cuda/driver.h"
#include "model/interpreter.h"
#include "model/onnx/baked_sizes.h"
#include "model/onnx/conversions.h"

namespace tensorpass {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNeverRun = "the tensorpass project has never run the tensorrt back end, so check its results";

// The provider keeps engines only in a folder, with no checksum and no care for other processes. So each session has a
// folder of its own, which is filled from one entry of the cache and saved back to it.
class EngineFolder {
 public:
  EngineFolder() : path_(temporary_path_beside(utf8_path(fs::temp_directory_path() / "engines"))) {
    make_directories(path_);
    fs::permissions(native_path(path_), fs::perms::owner_all);
  }
  EngineFolder(const EngineFolder&) = delete;
  EngineFolder& operator=(const EngineFolder&) = delete;
  ~EngineFolder() {
    std::error_code ignored;
    fs::remove_all(native_path(path_), ignored);
  }

  const std::string& path() const { return path_; }

  std::string pack() const {
    PackageEntries files;
    for (const fs::directory_entry& file : fs::directory_iterator(native_path(path_))) {
      files[utf8_path(file.path().filename())] = read_file(utf8_path(file.path()));
    }
    return encode_package(files);
  }

  void unpack(const std::string& bytes) const {
    const Package files(bytes, "the cached engines");
    for (const auto& [name, contents] : files.entries()) {
      write_file_atomically(utf8_path(native_path(path_) / native_path(name).filename()), contents);
    }
  }

 private:
  std::string path_;
};

// As "tensorpass_input_0:1x3x270x480". An input whose shape is fixed takes no part in a profile.
std::string profile_of(const Model& model, const TensorShapes& shapes, bool all_are_open) {
  const auto is_open = [](const DeclaredDim& dim) { return !dim.extent; };
  std::vector<std::string> parts;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const auto& declared = model.inputs[index].shape;
    if (shapes[index].empty() || !(all_are_open || !declared || std::ranges::any_of(*declared, is_open))) continue;
    parts.push_back(fmt::format("{}:{}", onnx::dense_input_name(index), fmt::join(shapes[index], "x")));
  }
  return fmt::to_string(fmt::join(parts, ","));
}

class Engine {
 public:
  Engine(const Platform& platform, const Routine& routine, bool fp32, void* stream, ShapeRange range)
      : model_(routine.network), range_(std::move(range)) {
    const bool resized = !onnx::declares_shapes(*model_, range_.largest);
    if (resized || !onnx::declares_shapes(*model_, range_.smallest)) range_.smallest = range_.largest;
    SessionOptions options{.half_precision = !fp32 && !routine.fp32,
                           .fp32_nodes = routine.fp32_nodes,
                           .first_shapes = range_.largest,
                           .gpu = GpuProviders{platform.cuda_device().handle, stream}};
    // TensorRT 10 uses halves only with this switch. Later versions have none, and follow the graph's types.
    auto& provider = options.gpu->tensorrt_options = {{"trt_engine_cache_enable", "1"},
                                                      {"trt_fp16_enable", options.half_precision ? "1" : "0"},
                                                      {"trt_layer_norm_fp32_fallback", "1"}};
    if (const std::string largest = profile_of(*model_, range_.largest, resized); !largest.empty()) {
      provider["trt_profile_min_shapes"] = profile_of(*model_, range_.smallest, resized);
      provider["trt_profile_opt_shapes"] = provider["trt_profile_max_shapes"] = largest;
    }
    open_through_cache(platform, options);
  }

  void enqueue(const StreamCall& call, const Routine& routine) const {
    const auto dense = [](const std::vector<StreamTensor>& tensors) {
      std::vector<DenseTensor> all;
      for (const StreamTensor& tensor : tensors) all.push_back({reinterpret_cast<void*>(tensor.address), tensor.shape});
      return all;
    };
    const std::vector<DenseTensor> inputs = dense(call.inputs);
    check_range(inputs);
    run_bound_outputs(*session_, routine, inputs, dense(call.outputs));
  }

 private:
  void open_through_cache(const Platform& platform, const SessionOptions& options) {
    const auto runtime = std::make_shared<const OnnxRuntime>();
    const std::string settings =
        fmt::format("{} {} {}", options.gpu->tensorrt_options, options.fp32_nodes, options.first_shapes);
    const std::string entry = digest({platform.device().physical().identity(), runtime->version(), settings,
                                      onnx::with_weights_inside(*model_)}) +
                              ".engines";
    std::optional<std::string> cached = platform.cache().load(entry);
    try {
      if (cached) open(runtime, options, cached);
    } catch (const Error& error) {
      platform.log(LogLevel::Warning, fmt::format("{}\n  so its cached engine is built again", error.what()));
    }
    if (!session_) {
      platform.log(LogLevel::Info,
                   fmt::format("TensorRT is building an engine for {}, which can take minutes", model_->name));
      open(runtime, options, std::nullopt);
    }
    if (const std::string packed = folder_->pack(); packed != cached) platform.cache().store(entry, packed);
  }

  void open(const std::shared_ptr<const OnnxRuntime>& runtime, SessionOptions options,
            const std::optional<std::string>& engines) {
    folder_.emplace();
    if (engines) folder_->unpack(*engines);
    options.gpu->tensorrt_options["trt_engine_cache_path"] = folder_->path();
    session_.emplace(runtime, model_, std::move(options));
  }

  // Outside the profile, the provider would build another engine in the middle of the frame.
  void check_range(std::span<const DenseTensor> inputs) const {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (std::ranges::equal(range_.smallest[index], inputs[index].shape, std::less_equal())) continue;
      fail(ErrorCode::InvalidInput,
           "{}: input '{}' is {}, and its engine takes nothing smaller than {}\n"
           "  call tp_pass_reserve with this size, or export the model with dynamic axes",
           model_->name, model_->inputs[index].name, inputs[index].shape, range_.smallest[index]);
    }
  }

  std::shared_ptr<const Model> model_;
  ShapeRange range_;
  std::optional<EngineFolder> folder_;
  std::optional<OnnxSession> session_;
};

}  // namespace

void require_tensorrt(const Platform& platform) {
  const OnnxRuntime runtime;
  runtime.require_tensorrt();
  const CudaOwned<CUstream> stream = create_stream(platform.cuda_context());
  runtime.try_providers({platform.cuda_device().handle, stream.get()});
}

ShapeRange shape_range(const op::Call& call, std::span<const Requirement> requirements, Symbols largest) {
  const auto input_shapes = [&](Symbols symbols) {
    TensorShapes shapes;
    for (const Shape& shape : std::span(call.shapes).first(call.routine->inputs.size()))
      shapes.push_back(evaluate(shape, symbols));
    return shapes;
  };
  std::vector<int64_t> symbols(largest.size());
  const auto is_allowed = [&](const Requirement& requirement) { return holds(requirement, symbols); };
  for (int64_t side = 1; !std::ranges::equal(symbols, largest); ++side) {
    std::ranges::transform(largest, symbols.begin(), [&](int64_t most) { return std::min(side, most); });
    if (std::ranges::all_of(requirements, is_allowed)) break;
  }
  return {input_shapes(symbols), input_shapes(largest)};
}

StreamFunction make_tensorrt_function(const Platform& platform, const Routine& routine, bool fp32, void* stream,
                                      ShapeRange range) {
  platform.log(LogLevel::Warning, kNeverRun);
  const auto engine = std::make_shared<const Engine>(platform, routine, fp32, stream, std::move(range));
  return [engine, &routine](const StreamCall& call) { engine->enqueue(call, routine); };
}

}  // namespace tensorpass
