// Compiles the generated CUDA kernels with NVRTC for each supported architecture. Needs no GPU.
#include <gtest/gtest.h>

#include <set>

#include "backends/platform.h"
#include "backends/targets.h"
#include "base/environment.h"
#include "contract/support/fixture.h"
#include "files/scratch.h"
#include "gpu/cuda/cubin.h"
#include "gpu/vulkan/imported_kernel.h"
#include "pass/pass_model.h"

namespace {

using namespace tensorpass;

class CudaSources : public testing::TestWithParam<int> {
 protected:
  // Kernels that an earlier test had are not compiled again.
  static void expect_to_compile(const PassDescription& pass, bool fp32 = false) {
    static const Platform platform(std::nullopt, {}, [](LogLevel, const std::string&) {});
    static std::set<std::pair<int, std::string>> seen;
    const Target target{.language = Language::Cuda,
                        .shared_bytes = kMaxImportedSharedBytes,
                        .max_threads = 1024,
                        .push_constant_bytes = 256,
                        .multiprocessors = 64,
                        .compute_capability = GetParam(),
                        .wgmma = GetParam() == 90};
    std::vector<Kernel> kernels = generate_program(PassModel(pass).graph(), target, {.fp32 = fp32}).kernels;
    std::erase_if(kernels, [](const Kernel& kernel) { return kernel.language != Language::Cuda; });
    EXPECT_FALSE(kernels.empty()) << pass.path;
    std::erase_if(kernels, [](const Kernel& kernel) { return !seen.emplace(GetParam(), kernel.source).second; });
    for (const std::string& cubin : platform.compile(kernels, target)) EXPECT_TRUE(cubin.starts_with("\177ELF"));
  }
};

INSTANTIATE_TEST_SUITE_P(sm, CudaSources, testing::Values(75, 86, 90, 120), testing::PrintToStringParamName());

TEST_P(CudaSources, OfAssortedNetworksCompile) {
  for (const std::string& onnx : {networks::unet(), networks::assorted(), networks::global_mean()}) {
    expect_to_compile(read_pass("test.onnx", {.contents = onnx}));
  }
  const std::string onnx = networks::upscaler();
  expect_to_compile(read_pass("test.onnx", {.contents = onnx}), true);
}

TEST_P(CudaSources, OfUsersCompile) {
  const Scratch folder;
  save(folder / "m.onnx", networks::box());
  save(folder / "f.inc", "float apply(float x) { return smoothstep(0.0f, 1.0f, clamp(x, 0.0f, 0.5f)); }");
  save(folder / "k.cu", R"(#include <cuda_fp16.h>
      __device__ float4 operator*(float4 a, float b) { return {a.x * b, a.y * b, a.z * b, a.w}; }
      __device__ void pixel(const Pass& pass, int x, int y) {
        float4 sum = sample(pass.a, x, y) * 2 + 1;
        sum /= 2;
        store(pass.b, x, y, sum);
        pass.b.data[0] = __float2half(pass.a.data[0] * pass.gain.y) + half(1);
      })");
  save(folder / "p.toml", R"([[stages]]
      model = "m.onnx"
      [[stages]]
      function = "f.inc"
      inputs = ["out"]
      outputs = ["a"]
      [[stages]]
      kernel = "k.cu"
      inputs.a.type = "float16"
      outputs.b.type = "float16"
      parameters.gain = [1, 2])");
  expect_to_compile(read_pass(folder / "p.toml"));
}

TEST(Cubin, GivesAKernelsSharedMemory) {
  const auto bytes_of = [](const std::string& body) {
    const std::string source = R"(extern "C" __global__ void k(int* out) {)" + body + "}";
    return static_shared_bytes(Nvrtc().compile(source, "k", "sm_86"), "k");
  };
  EXPECT_EQ(bytes_of("*out = 1;"), 0U);
  EXPECT_EQ(bytes_of("__shared__ int all[12200]; all[threadIdx.x] = 1; __syncthreads(); *out = all[*out];"), 48800U);
}

TEST_P(CudaSources, OfPublishedModelsCompile) {
  const auto data = environment_variable("TENSORPASS_TEST_DATA");
  if (!data) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  for (const char* name :
       {"oidn_rt_hdr_alb_nrm", "oidn_rt_ldr_alb_nrm", "realesr-animevideov3", "span_nomosuni_x2", "espcn_x3"}) {
    expect_to_compile(read_pass(fmt::format("{}/models/{}.onnx", *data, name)));
  }
}

}  // namespace
