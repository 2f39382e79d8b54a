// Calls the C API directly, so that every allocation that can fail is the library's own.
#include "faults/session.h"

#include <unistd.h>

#include <filesystem>
#include <future>

#include "files/scratch.h"

namespace faults {
namespace {

constexpr unsigned kDeadlineSeconds = 120;

ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

VkResult submit(void* /*user_data*/, const VkSubmitInfo* info, VkFence fence) {
  const InsideLibrary outside(false);
  const int failure = strike("vkQueueSubmit");
  return failure != 0 ? static_cast<VkResult>(failure) : device().submit(*info, fence);
}

class Session {
 public:
  Session(const SessionOptions& options, Outcome& outcome) : options_(options), outcome_(outcome) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    const InsideLibrary inside;
    tp_pass_destroy(pass_);
    tp_model_destroy(model_);
    tp_context_destroy(context_);
    tp_requirements_destroy(requirements_);
  }

  void run() {
    const auto step = [&](auto action) { return action() || (options_.retries && action()); };
    const auto run_at = [&](VkExtent2D extent) {
      const tp_sizes sizes{.extent = extent};
      return step([&] { return call("reserve", tp_pass_reserve, pass_, &sizes); }) &&
             step([&] { return run_frame(extent); });
    };
    outcome_.finished = step([&] { return create_context(); }) && step([&] { return load_model(); }) &&
                        step([&] { return compile(); }) && run_at({4, 4}) && run_at({9, 5});
  }

 private:
  template <typename Function, typename... Arguments>
  bool call(const char* name, Function function, Arguments... arguments) {
    tp_error* error = [&] {
      const InsideLibrary inside;
      return function(arguments...);
    }();
    if (error == nullptr) return true;
    outcome_.failures.push_back({name, tp_error_get_code(error), tp_error_get_message(error)});
    tp_error_destroy(error);
    return false;
  }

  bool create_context() {
    static const Scratch cache;
    const std::string folder = options_.cold ? "" : cache / (machine().simulates_cuda ? "simulated" : "real");
    const tp_requirements_desc wanted{.get_instance_proc_addr = get_instance_proc_addr,
                                      .instance = device().instance(),
                                      .physical_device = device().physical()};
    VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    const tp_context_desc desc{.get_instance_proc_addr = get_instance_proc_addr,
                               .instance = wanted.instance,
                               .physical_device = wanted.physical_device,
                               .device = device().handle(),
                               .device_info = &info,
                               .queue_family_index = device().queue_family(),
                               .submit = submit,
                               .cache_directory = folder.c_str()};
    tp_requirements_destroy(requirements_);
    return call("merge", tp_requirements_merge, &wanted, &info, &requirements_) &&
           call("create", tp_context_create, &desc, &context_);
  }

  bool load_model() {
    const std::string bytes = networks::box();
    const tp_model_desc desc{.data = bytes.data(), .data_bytes = bytes.size()};
    return call("load", tp_model_load, &desc, &model_);
  }

  bool compile() {
    const tp_pass_desc desc{.backends = options_.backends};
    tp_pass_info info{};
    if (!call("compile", tp_pass_compile, context_, model_, &desc, &pass_)) return false;
    if (!call("get_info", tp_pass_get_info, pass_, &info)) return false;
    outcome_.backend = info.backend;
    for (const tp_refusal& refusal : std::span(info.refusals, info.refusal_count)) outcome_.refusals += refusal.reason;
    return true;
  }

  bool launch(const tp_job& job) {
    const auto policy = options_.launches_on_another_thread ? std::launch::async : std::launch::deferred;
    return std::async(policy, [&] { return call("launch", tp_pass_launch, pass_, &job); }).get();
  }

  // Whatever fails, the rest of the frame is submitted, and waits for `done`.
  bool run_frame(VkExtent2D extent) {
    const kit::GpuImage ones = filled_image(extent, 1);
    const kit::GpuImage sums = filled_image(extent, 0);
    const tp::Binding input = ones.binding();
    const tp::Binding output = sums.binding();
    const tp_frame frame{.inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
    kit::Recorder recorder(device());
    tp_job job{};
    bool going = call("begin", tp_pass_begin, pass_, recorder.begin(), &frame, &job);
    if (going && machine().queue_is_dead) {
      launch(job);
      return false;
    }
    while (going && job.split == VK_TRUE) {
      recorder.submit(job.ready);
      going = launch(job);
      recorder.continue_after(job.done);
      going = going && call("resume", tp_pass_resume, pass_, recorder.commands(), &job);
    }
    recorder.submit();
    recorder.wait();
    if (!going || !call("collect", tp_pass_collect, pass_)) return false;
    if (machine().simulates_cuda && outcome_.backend == "cuda-interop") return true;
    EXPECT_EQ(kit::download_rgba(device(), sums).at((extent.width + 1) * 4), 9);
    return true;
  }

  const SessionOptions& options_;
  Outcome& outcome_;
  tp_requirements* requirements_ = nullptr;
  tp_context* context_ = nullptr;
  tp_model* model_ = nullptr;
  tp_pass* pass_ = nullptr;
};

Outcome run_unchecked(const SessionOptions& options) {
  Outcome outcome;
  alarm(kDeadlineSeconds);
  Session(options, outcome).run();
  alarm(0);
  device().check_validation();
  return outcome;
}

}  // namespace

Outcome run_session(const SessionOptions& options, const Fault& fault) {
  const int64_t objects_before = live_objects();
  const size_t allocations_before = live_allocations();
  const ptrdiff_t descriptors = open_descriptors();
  inject(fault);
  Outcome outcome = run_unchecked(options);
  SCOPED_TRACE(testing::Message() << "after call " << fault.skipped << ", " << struck_function() << ", failed");
  EXPECT_EQ(live_objects(), objects_before);
  EXPECT_EQ(open_descriptors(), descriptors);
  // Only here is everything of the library's allocated on this thread, and nothing of ONNX Runtime's or glslang's.
  if (fault.prefix == kHeap) {
    EXPECT_EQ(live_allocations(), allocations_before);
  }
  return outcome;
}

OnStandIns::OnStandIns() {
  inject({});
  // The shared context also keeps a real CUDA context alive, which is slow to make.
  machine() = {.device = &device(), .simulates_cuda = !shared_host().context().probe("cuda-interop")};
  cuda_.emplace("TENSORPASS_CUDA_LIBRARY", library_path());
  onnx_runtime_.emplace("TENSORPASS_ONNXRUNTIME_LIBRARY", library_path());
  if (machine().simulates_cuda) nvrtc_.emplace("TENSORPASS_NVRTC_LIBRARY", library_path());
}

// It also fills the cache, and has each library make what it keeps for good.
void OnStandIns::require(const char* backend) {
  const bool simulated = machine().simulates_cuda && backend == std::string_view("cuda-interop");
  if (const tp::Status status = shared_host().context().probe(backend); !status && !simulated) {
    GTEST_SKIP() << backend << " does not run here: " << status.error()->what();
  }
  const Outcome outcome = run_unchecked({backend});
  ASSERT_TRUE(outcome.finished) << outcome.failures.at(0).message;
}

std::string OnStandIns::library_path() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "stand_ins.so";
}

}  // namespace faults
