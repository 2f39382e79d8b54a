// Faults that the generator's own kernels cannot cause: a stray write, a faulting stream, and mismatched devices.
#include <array>
#include <cstdlib>

#include "api/boundary.h"
#include "backends/targets.h"
#include "backends/workspace.h"
#include "contract/support/fixture.h"
#include "gpu/cuda/driver.h"

namespace {

using namespace tensorpass;

const Platform& platform() { return *shared_host().context().get()->platform; }

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

// One thread of one kernel, whose arguments are the arena, the constants and the offset of a tensor of 64 bytes.
std::shared_ptr<const LoadedProgram> planted(const Kernel& kernel, const Target& target, CudaRoute route) {
  const Launch launch{.arguments = {{.kind = Argument::Kind::TensorOffset}}, .label = "planted", .summary = "by hand"};
  return std::make_shared<const LoadedProgram>(platform(), Graph(), Program{{kernel}, {launch}, {{.bytes = 64}}},
                                               target, route);
}

std::string after_writing_word(int word) {
  const std::string source = fmt::format(R"(#version 460
      #extension GL_EXT_buffer_reference : require
      layout(buffer_reference, buffer_reference_align = 4) buffer Words {{ uint at[]; }};
      layout(push_constant) uniform Arguments {{ Words arena; Words constants; int offset; }};
      void main() {{ arena.at[offset * 4 + ({})] = 0u; }})",
                                         word);
  Workspace workspace(platform(),
                      planted({.name = "stray", .source = source, .threads = 1},
                              glsl_target(platform().device(), false), CudaRoute::CommandBuffer),
                      {}, {.debug = true});
  kit::run_commands(device(), [&](VkCommandBuffer commands) { workspace.record_part(commands, {}, 0); });
  return error_of([&] { workspace.collect(); });
}

TEST(Guards, CatchAWriteOnEitherSideOfATensor) {
  EXPECT_EQ(after_writing_word(0), "no error");
  EXPECT_EQ(after_writing_word(15), "no error");
  EXPECT_TRUE(after_writing_word(16).starts_with("the kernel of 'planted' (by hand) wrote up to 4 bytes past the end"));
  EXPECT_TRUE(after_writing_word(-2).starts_with("the kernel of 'planted' (by hand) wrote up to 8 bytes before the"));
}

TEST(Limits, TooMuchSharedMemoryIsRefusedBeforeLaunch) {
  const Target target = cuda_target(platform().device(), 90, 1);
  const Kernel kernel{.language = Language::Cuda, .name = "greedy", .threads = 1, .shared_bytes = 48 * 1024};
  EXPECT_TRUE(error_of([&] {
                planted(kernel, target, CudaRoute::CommandBuffer);
              }).starts_with("kernel greedy has 1 threads and 49152 bytes"));
}

TEST(Nvrtc, ThatIsMissingIsNamed) {
  const ScopedVariable missing("TENSORPASS_NVRTC_LIBRARY", "no-such-library");
  EXPECT_TRUE(error_of([] { Nvrtc(); }).starts_with("NVRTC could not be loaded"));
}

TEST(Pairing, IsByUuidAndNamesBothSidesWhenItFails) {
  std::array<CudaDevice, 2> devices{{{.handle = 0, .name = "Card B"}, {.handle = 1, .name = "Card A"}}};
  devices[0].uuid.back() = 'B';
  devices[1].uuid.back() = 'A';
  Uuid uuid{};
  uuid.back() = 'A';
  EXPECT_EQ(pair_device(devices, uuid, "Card A").handle, 1);
  uuid.back() = 'C';
  const std::string message = error_of([&] { pair_device(devices, uuid, "Card C"); });
  for (const char* name : {"Card A", "Card B", "Card C"}) EXPECT_NE(message.find(name), std::string::npos) << message;
}

// Exits with 0 if the queue gets past `done` and the workspace then reports the fault.
[[noreturn]] void run_faulting_stream() {
  const CudaDevice& cuda = platform().cuda_device();
  const Kernel kernel{.language = Language::Cuda,
                      .name = "stop",
                      .source = R"(extern "C" __global__ void stop(void*) { __trap(); })",
                      .threads = 1};
  const Timelines timelines(platform().device(), true);
  Workspace workspace(platform(),
                      planted(kernel, cuda_target(platform().device(), cuda.compute_capability, 1), CudaRoute::Stream),
                      {}, {}, &timelines);
  kit::Recorder recorder(device());
  workspace.record_part(recorder.begin(), {}, 0);
  recorder.submit({timelines.ready(), 1});
  workspace.launch({}, 0, 1);
  recorder.continue_after({timelines.done(), 1});
  recorder.submit();
  recorder.wait();
  std::_Exit(error_of([&] { workspace.check_health(); }).starts_with("CUDA could not finish") ? 0 : 1);
}

// In a process of its own, since a fault ruins the CUDA context.
TEST(StreamFault, DoesNotHangTheHost) {
  if (!shared_host().context().probe("cuda-interop")) GTEST_SKIP() << "cuda-interop does not run here";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_faulting_stream(), testing::ExitedWithCode(0), "");
}

}  // namespace
