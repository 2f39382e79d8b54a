// What needs another machine, on the simulated sm_86 card: packages for other cards and drivers, and `tensorrt`.
#include <onnxruntime_c_api.h>

#include <map>

#include "base/file.h"
#include "faults/session.h"
#include "files/scratch.h"

namespace faults {
namespace {

class Deployment : public OnStandIns {
 protected:
  void SetUp() override {
    if (!machine().simulates_cuda) GTEST_SKIP() << "the CUDA device is real";
    machine().shared_bytes = 48 << 10;
  }

  tp::Context make_context() {
    const tp::RequirementsDesc wanted{.get_instance_proc_addr = get_instance_proc_addr,
                                      .instance = device().instance(),
                                      .physical_device = device().physical()};
    VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    const tp::Requirements requirements = *tp::Requirements::merge(wanted, info);
    const std::string cache = scratch_ / "cache";
    return *tp::Context::create({
        .get_instance_proc_addr = get_instance_proc_addr,
        .instance = wanted.instance,
        .physical_device = wanted.physical_device,
        .device = device().handle(),
        .device_info = &info,
        .queue_family_index = device().queue_family(),
        .submit = [](void*, const VkSubmitInfo* submit, VkFence fence) { return device().submit(*submit, fence); },
        .log = [](void* log, tp_log_level, const char* text) { *static_cast<std::string*>(log) += text; },
        .user_data = &log_,
        .cache_directory = cache.c_str(),
    });
  }

  // Gives the back end that a package for these architectures takes, with no NVRTC.
  std::string open_package(const char* architectures) {
    const std::string path = scratch_ / "box.tpk";
    tp::Context::create({.cache_directory = ""})
        ->write_package(load(networks::box()), {.path = path.c_str(), .architectures = architectures})
        .check();
    const ScopedVariable missing("TENSORPASS_NVRTC_LIBRARY", "no-such-library");
    log_.clear();
    return make_context()
        .compile(*tp::Model::load({.path = path.c_str()}), {.backends = "cuda-interop,vulkan"})
        ->info()
        .backend;
  }

  testing::AssertionResult logged(std::string_view words) const {
    return testing::AssertionResult(log_.find(words) != std::string::npos) << log_;
  }

  Scratch scratch_;
  std::string log_;
};

TEST_F(Deployment, APackageRunsFromTheNearestCubinsOrPtx) {
  EXPECT_EQ(open_package("sm_75,sm_80,sm_120"), "cuda-interop") << log_;
  EXPECT_FALSE(logged("PTX"));
  EXPECT_EQ(open_package("sm_75,sm_120"), "cuda-interop") << log_;
  EXPECT_TRUE(logged("has no cubins for sm_86, and so runs from its PTX for sm_75"));
}

TEST_F(Deployment, APackageFallsBackOnAnOlderCardOrDriver) {
  EXPECT_EQ(open_package("sm_89,sm_120"), "vulkan") << log_;
  EXPECT_TRUE(logged("it was compiled for sm_89,sm_120, and this card is sm_86"));
  machine().cuda_version = 12080;
  EXPECT_EQ(open_package("sm_86"), "vulkan") << log_;
  EXPECT_TRUE(logged("this driver runs only CUDA 12.8"));
}

// It keeps what it is told, writes an engine where there is none, and runs nothing.
struct Provider {
  std::map<std::string, std::string> options;
  std::vector<void*> streams;
  std::map<std::string, std::vector<int64_t>> bound_shapes;
  int builds = 0, runs = 0;
  OrtApi real{};
} provider;

OrtStatus* note_binding(OrtIoBinding* /*binding*/, const char* name, const OrtValue* value) noexcept {
  const OrtApi& api = provider.real;
  const OrtMemoryInfo* memory = nullptr;
  const char* place = "";
  OrtTensorTypeAndShapeInfo* info = nullptr;
  std::vector<int64_t>& shape = provider.bound_shapes[name] = std::vector<int64_t>(4);
  EXPECT_FALSE(api.GetTensorMemoryInfo(value, &memory) || api.MemoryInfoGetName(memory, &place) ||
               api.GetTensorTypeAndShape(value, &info) || api.GetDimensions(info, shape.data(), shape.size()));
  EXPECT_STREQ(place, "Cuda");
  api.ReleaseTensorTypeAndShapeInfo(info);
  return nullptr;
}

OrtStatus* build_engine(OrtSessionOptions* /*session*/, const OrtTensorRTProviderOptionsV2* /*options*/) noexcept {
  const std::string folder = provider.options["trt_engine_cache_path"];
  if (folder.empty() || tensorpass::file_exists(folder + "/a.engine")) return nullptr;
  tensorpass::write_file_atomically(folder + "/a.engine", "an engine");
  ++provider.builds;
  return nullptr;
}

void add_provider(OrtApi& api) {
  provider.real = api;
  const auto succeed = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  api.CreateTensorRTProviderOptions = succeed;
  api.CreateCUDAProviderOptions = succeed;
  api.UpdateCUDAProviderOptions = succeed;
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = succeed;
  api.ReleaseAvailableProviders = succeed;
  api.GetAvailableProviders = [](char*** names, int* count) noexcept -> OrtStatus* {
    static std::string name = "TensorrtExecutionProvider";
    static char* first = name.data();
    *names = &first;
    *count = 1;
    return nullptr;
  };
  api.UpdateTensorRTProviderOptions = [](auto*, auto keys, auto values, size_t count) noexcept -> OrtStatus* {
    provider.options.clear();
    provider.streams.clear();
    for (size_t index = 0; index < count; ++index) provider.options[keys[index]] = values[index];
    return nullptr;
  };
  const auto note_stream = [](auto*, const char*, void* stream) noexcept -> OrtStatus* {
    provider.streams.push_back(stream);
    return nullptr;
  };
  api.UpdateTensorRTProviderOptionsWithValue = note_stream;
  api.UpdateCUDAProviderOptionsWithValue = note_stream;
  api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = build_engine;
  api.BindInput = api.BindOutput = note_binding;
  api.RunWithBinding = [](auto...) noexcept -> OrtStatus* { return ++provider.runs, nullptr; };
}

TEST_F(Deployment, TensorRtIsGivenTheStreamAProfileAndItsCachedEngine) {
  provider = {};
  machine().amend_onnx_runtime = add_provider;
  const auto reserved = [&](VkExtent2D extent, tp_precision precision = TP_PRECISION_DEFAULT) {
    tp::Pass pass = *make_context().compile(load(networks::unet()), {.backends = "tensorrt", .precision = precision});
    pass.reserve({extent}).check();
    return pass;
  };
  tp::Pass pass = reserved({37, 23});
  EXPECT_TRUE(logged("never run"));
  EXPECT_EQ(pass.info().split_count, 1U);
  EXPECT_EQ(provider.options["device_id"], "1");
  EXPECT_EQ(provider.options["trt_fp16_enable"], "1");
  EXPECT_EQ(provider.options["trt_profile_min_shapes"], "tensorpass_input_0:1x4x4x4");
  EXPECT_EQ(provider.options["trt_profile_max_shapes"], "tensorpass_input_0:1x4x24x40");
  ASSERT_EQ(provider.streams.size(), 2U);
  EXPECT_TRUE(provider.streams[0] != nullptr && provider.streams[0] == provider.streams[1]);

  const kit::GpuImage image = filled_image({9, 5}, 0);
  run_frame(pass, image.binding(), image.binding());
  EXPECT_EQ(provider.runs, 1);
  const std::vector<int64_t> padded{1, 4, 8, 12};
  EXPECT_EQ(provider.bound_shapes,
            (decltype(provider.bound_shapes){{"tensorpass_input_0", padded}, {"tensorpass_output_0", padded}}));

  reserved({37, 23});
  EXPECT_EQ(provider.builds, 1);
  EXPECT_FALSE(std::filesystem::exists(provider.options["trt_engine_cache_path"]));
  reserved({64, 23});
  reserved({37, 23}, TP_PRECISION_FP32);
  EXPECT_EQ(provider.builds, 3);
  EXPECT_EQ(provider.options["trt_fp16_enable"], "0");
}

}  // namespace
}  // namespace faults
