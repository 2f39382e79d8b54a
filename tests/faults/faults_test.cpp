// Each fault at a driver's door gives an error or a stated fallback: no abort, hang or leak.
#include <cuda.h>
#include <nvrtc.h>

#include <iostream>

#include "base/environment.h"
#include "faults/session.h"

namespace faults {
namespace {

testing::AssertionResult failed(const Outcome& outcome, tp_error_code code, std::string_view words = "") {
  if (outcome.failures.size() != 1) return testing::AssertionFailure() << outcome.failures.size() << " calls failed";
  const Failure& failure = outcome.failures[0];
  if (failure.code == code && !failure.message.empty() && failure.message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << failure.call << " gave code " << failure.code << ": " << failure.message;
}

testing::AssertionResult fell_back(const Outcome& outcome, std::string_view words) {
  if (!outcome.finished) return testing::AssertionFailure() << outcome.failures.at(0).message;
  if (outcome.backend == "vulkan" && outcome.refusals.find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it ran on " << outcome.backend << " after: " << outcome.refusals;
}

// Moves the fault along the session, `stride` calls at a time, until it is past the end.
template <typename Check>
void in_turn(const SessionOptions& options, Fault fault, Check check, int64_t stride = 1) {
  int count = 0;
  for (; !testing::Test::HasFailure(); fault.skipped += stride, ++count) {
    const Outcome outcome = run_session(options, fault);
    if (struck_function().empty()) break;
    SCOPED_TRACE(testing::Message() << "call " << fault.skipped << ", " << struck_function());
    check(outcome);
  }
  EXPECT_GT(count, 0);
  std::cout << count << " of " << counted_calls() << " calls to " << fault.prefix << "* failed in turn\n";
}

// The failed call says so, and works when it is made again.
void expect_recovery(const Outcome& outcome) {
  // The library signals again by itself, and has no one to tell of a wait that fails while a pass is destroyed.
  const bool absorbed = outcome.failures.empty() &&
                        (struck_function() == "vkSignalSemaphore" || struck_function() == "cuStreamSynchronize");
  EXPECT_TRUE(absorbed ? testing::AssertionSuccess() : failed(outcome, TP_ERROR_OUT_OF_MEMORY));
  EXPECT_TRUE(outcome.finished);
}

// The watchdog polls these, at no fixed point of the session.
bool is_not_a_poll(std::string_view name) { return name != "cuStreamQuery" && name != "vkGetSemaphoreCounterValue"; }

class Faults : public OnStandIns, public testing::WithParamInterface<const char*> {
  void SetUp() override { require(GetParam()); }
};
class KernelFaults : public Faults {};
INSTANTIATE_TEST_SUITE_P(, Faults, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);
INSTANTIATE_TEST_SUITE_P(, KernelFaults, testing::Values("cuda", "cuda-interop", "vulkan"), backend_test_name);

TEST_P(Faults, EachVulkanCallRunsOutOfMemoryInTurn) {
  in_turn({.backends = GetParam(), .retries = true},
          {.prefix = "vk", .result = VK_ERROR_OUT_OF_HOST_MEMORY, .applies = is_not_a_poll}, expect_recovery);
}

TEST_P(Faults, TheDeviceIsLostAtEachPointInTurn) {
  const auto can_see_it = [](std::string_view name) { return name == "vkQueueSubmit" || name.starts_with("vkWait"); };
  in_turn({GetParam()}, {.prefix = "vk", .result = VK_ERROR_DEVICE_LOST, .lasting = true, .applies = can_see_it},
          [](const Outcome& outcome) { EXPECT_TRUE(failed(outcome, TP_ERROR_DEVICE_FAULT, "the device was lost")); });
}

TEST_P(Faults, APipelineThatDoesNotCompileIsNamed) {
  const Fault fault{.prefix = "vkCreateComputePipelines", .result = VK_ERROR_UNKNOWN};
  EXPECT_TRUE(failed(run_session({GetParam()}, fault), TP_ERROR_DEVICE_FAULT, "the pipeline of"));
}

// There are too many allocations to fail each one every time. TENSORPASS_TEST_STRIDE=1 does.
TEST_P(KernelFaults, TheHeapRunsOutInTurn) {
  run_session({GetParam()}, {.prefix = kHeap});
  const auto asked = tensorpass::environment_variable("TENSORPASS_TEST_STRIDE");
  const int64_t stride = asked ? std::stoll(*asked) : counted_calls() / 60;
  for (const bool lasting : {false, true}) {
    const Fault fault{.prefix = kHeap, .result = 1, .skipped = lasting ? stride / 2 : 0, .lasting = lasting};
    const auto check = [](const Outcome& outcome) {
      if (outcome.finished) return;  // a sort, for one, does without its buffer
      EXPECT_TRUE(failed(outcome, TP_ERROR_OUT_OF_MEMORY));
    };
    in_turn({GetParam()}, fault, check, stride);
  }
}

class CudaFaults : public OnStandIns {
  void SetUp() override {
    require("vulkan");
    require("cuda-interop");
  }
};

constexpr const char* kWithFallback = "cuda-interop,vulkan";

TEST_F(CudaFaults, EachCallRunsOutOfMemoryInTurn) {
  in_turn({.backends = "cuda-interop", .retries = true},
          {.prefix = "cu", .result = CUDA_ERROR_OUT_OF_MEMORY, .applies = is_not_a_poll}, expect_recovery);
}

TEST_F(CudaFaults, EachImportFailsInTurnAndLeaksNoDescriptor) {
  in_turn({"cuda-interop"}, {.prefix = "cuImport", .result = CUDA_ERROR_OPERATING_SYSTEM},
          [](const Outcome& outcome) { EXPECT_TRUE(failed(outcome, TP_ERROR_DEVICE_FAULT, "import")); });
}

TEST_F(CudaFaults, ALaunchThatFailsDoesNotHangTheQueue) {
  for (const char* function : {"cuWaitExternal", "cuGraphLaunch", "cuSignalExternal"}) {
    const Outcome outcome =
        run_session({.backends = "cuda-interop", .retries = true}, {function, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES});
    EXPECT_TRUE(failed(outcome, TP_ERROR_DEVICE_FAULT, "CUDA could not")) << function;
    EXPECT_TRUE(outcome.finished) << function;
  }
}

TEST_F(CudaFaults, AStreamThatFaultsAfterItsLaunchDoesNotHangTheQueue) {
  if (!machine().simulates_cuda) GTEST_SKIP() << "StreamFault.DoesNotHangTheHost makes a real stream fault";
  machine().stream_will_fault = true;
  const Outcome outcome = run_session({"cuda-interop"});
  ASSERT_TRUE(failed(outcome, TP_ERROR_DEVICE_FAULT, "CUresult 700"));
  EXPECT_EQ(outcome.failures[0].call, "collect");
}

TEST_F(CudaFaults, AStreamThatWaitsForALostDeviceCanBeDestroyed) {
  machine().queue_is_dead = true;
  const Fault lost{.prefix = "vkGetSemaphoreCounterValue", .result = VK_ERROR_DEVICE_LOST, .lasting = true};
  EXPECT_TRUE(run_session({"cuda-interop"}, lost).failures.empty());
  EXPECT_FALSE(struck_function().empty());
}

TEST_F(CudaFaults, DevicesArePairedByUuidOnAnyThread) {
  EXPECT_TRUE(run_session({.backends = "cuda-interop", .launches_on_another_thread = true}).finished);
  if (!machine().simulates_cuda) return;
  machine().cuda_lacks_the_device = true;
  const Outcome outcome = run_session({kWithFallback});
  for (const char* name : {"Simulated card 0", "Simulated card 1", +device().properties().deviceName}) {
    EXPECT_TRUE(fell_back(outcome, name));
  }
}

TEST_F(CudaFaults, AnOldDriverIsNamedAndAnotherBackEndRuns) {
  EXPECT_TRUE(
      fell_back(run_session({kWithFallback}, {"cuInit", CUDA_ERROR_SYSTEM_DRIVER_MISMATCH}), "could not start"));
  EXPECT_TRUE(fell_back(run_session({kWithFallback}, {"cuModuleLoad", CUDA_ERROR_INVALID_IMAGE}), "load a cubin"));
  machine().missing_function = "cuGraphNodeSetEnabled";
  EXPECT_TRUE(fell_back(run_session({kWithFallback}), "has no function cuGraphNodeSetEnabled\n  install a newer"));
}

TEST_F(CudaFaults, AnNvrtcThatFailsOrIsOldIsNamedAndAnotherBackEndRuns) {
  const ScopedVariable simulated("TENSORPASS_NVRTC_LIBRARY", library_path());
  const SessionOptions options{.backends = kWithFallback, .cold = true};
  EXPECT_TRUE(fell_back(run_session(options, {"nvrtcCompile", NVRTC_ERROR_COMPILATION}), "does not compile"));
  EXPECT_TRUE(fell_back(run_session(options, {"nvrtcCompile", NVRTC_ERROR_INVALID_OPTION}), "cannot compile for sm_"));
  for (const char* function : {"nvrtcCreate", "nvrtcCompile", "nvrtcGetCUBIN"}) {
    EXPECT_TRUE(failed(run_session({.backends = "cuda-interop", .cold = true}, {function, NVRTC_ERROR_OUT_OF_MEMORY}),
                       TP_ERROR_OUT_OF_MEMORY, "NVRTC"));
  }
  machine().missing_function = "nvrtcGetCUBIN";
  EXPECT_TRUE(fell_back(run_session(options), "has no function nvrtcGetCUBIN"));
}

TEST_F(CudaFaults, ALibraryThatIsMissingOrIsSomethingElseIsNamed) {
  for (const char* variable :
       {"TENSORPASS_CUDA_LIBRARY", "TENSORPASS_NVRTC_LIBRARY", "TENSORPASS_ONNXRUNTIME_LIBRARY"}) {
    const char* backend = variable == std::string_view("TENSORPASS_ONNXRUNTIME_LIBRARY") ? "cpu" : "cuda-interop";
    for (const char* path : {"no-such-library.so", "libm.so.6"}) {
      const ScopedVariable wrong(variable, path);
      EXPECT_TRUE(failed(run_session({.backends = backend, .cold = true}), TP_ERROR_UNAVAILABLE, path)) << variable;
    }
  }
}

class OtherFaults : public OnStandIns {
  void SetUp() override {
    require("vulkan");
    require("cpu");
  }
};

TEST_F(OtherFaults, AnOldVulkanDriverIsRefused) {
  machine().vulkan_version = VK_API_VERSION_1_1;
  EXPECT_TRUE(failed(run_session({}), TP_ERROR_UNAVAILABLE, "1.2"));
  machine().vulkan_version = 0;
  machine().missing_function = "vkGetBufferDeviceAddress";
  EXPECT_TRUE(failed(run_session({}), TP_ERROR_UNAVAILABLE, "1.2"));
}

TEST_F(OtherFaults, AnOldOnnxRuntimeIsNamedAndAnotherBackEndRuns) {
  machine().old_onnx_runtime = true;
  EXPECT_TRUE(fell_back(run_session({"cpu,vulkan"}), "is ONNX Runtime 1.9.0\n  install version"));
}

TEST_F(OtherFaults, EachCallToOnnxRuntimeFailsInTurn) {
  in_turn({"cpu"}, {.prefix = "Ort", .result = 1}, [](const Outcome& outcome) {
    ASSERT_EQ(outcome.failures.size(), 1);
    EXPECT_NE(outcome.failures[0].message.find("an injected error"), std::string::npos);
  });
}

}  // namespace
}  // namespace faults
