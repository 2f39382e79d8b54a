// Many frames in flight with random resizes, reloads, resets and reservations: each is right, and nothing builds up.
// TENSORPASS_SOAK_FRAMES sets how many.
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <thread>

#include "api/boundary.h"
#include "backends/platform.h"
#include "base/dynamic_library.h"
#include "base/environment.h"
#include "contract/support/fixture.h"
#include "files/scratch.h"
#include "gpu/cuda/driver.h"

namespace {

constexpr VkExtent2D kRoom{40, 24};

// Counts the Vulkan objects that the library holds, by standing between it and the driver.
namespace census {

enum Kind : uint8_t { kMemory, kDescriptorPool, kPipeline, kSemaphore, kKindCount };
std::array<std::atomic<int>, kKindCount> live;

template <Kind Counted, typename Function>
struct Counter;
template <Kind Counted, typename Result, typename... Arguments>
struct Counter<Counted, Result(VKAPI_PTR*)(Arguments...)> {
  static inline Result(VKAPI_PTR* real)(Arguments...);
  static VKAPI_ATTR Result VKAPI_CALL call(Arguments... arguments) {
    live[Counted] += std::is_void_v<Result> ? -1 : 1;
    return real(arguments...);
  }
};

PFN_vkGetInstanceProcAddr find_in_instance;
PFN_vkGetDeviceProcAddr find_in_device;

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice device, const char* name) {
  const PFN_vkVoidFunction real = find_in_device(device, name);
#define COUNT(kind, function)                                                         \
  if (std::strcmp(name, #function) == 0) {                                            \
    Counter<kind, PFN_##function>::real = reinterpret_cast<PFN_##function>(real);     \
    return reinterpret_cast<PFN_vkVoidFunction>(Counter<kind, PFN_##function>::call); \
  }
  COUNT(kMemory, vkAllocateMemory)
  COUNT(kMemory, vkFreeMemory)
  COUNT(kDescriptorPool, vkCreateDescriptorPool)
  COUNT(kDescriptorPool, vkDestroyDescriptorPool)
  COUNT(kPipeline, vkCreateComputePipelines)
  COUNT(kPipeline, vkDestroyPipeline)
  COUNT(kSemaphore, vkCreateSemaphore)
  COUNT(kSemaphore, vkDestroySemaphore)
#undef COUNT
  return real;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction real = find_in_instance(instance, name);
  if (std::strcmp(name, "vkGetDeviceProcAddr") != 0) return real;
  find_in_device = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(device_function);
}

void attach(tp::ContextDesc& desc) { find_in_instance = std::exchange(desc.get_instance_proc_addr, instance_function); }

}  // namespace census

struct Usage {
  std::string objects;
  double heap_megabytes = 0, card_megabytes = 0;
};

double heap_megabytes() {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 info = mallinfo2();
#else
  const struct mallinfo info = mallinfo();
#endif
  return (static_cast<double>(info.uordblks) + static_cast<double>(info.hblkhd)) / 1e6;
}

// All that is in use on an NVIDIA card, by Vulkan and by CUDA; 0 on any other device.
double card_megabytes(const kit::Device& device) {
  if (!device.context().probe("cuda-interop")) return 0;
  decltype(&cuMemGetInfo) get_info = nullptr;
  tensorpass::DynamicLibrary("CUDA", "TENSORPASS_CUDA_LIBRARY", std::array<std::string, 1>{"libcuda.so.1"})
      .load(get_info, "cuMemGetInfo_v2");
  const tensorpass::CudaContext::Scope scope(device.context().get()->platform->cuda_context());
  size_t free = 0;
  size_t total = 0;
  EXPECT_EQ(get_info(&free, &total), CUDA_SUCCESS);
  return static_cast<double>(total - free) / 1e6;
}

// A host with three frames in flight, which works out for itself what each should hold.
class SoakHost {
 public:
  SoakHost(const char* backend, const Scratch& folder)
      : folder_(folder),
        is_cuda_(std::string_view(backend).starts_with("cuda")),
        device_({.validation = true, .cache_directory = folder / "cache", .amend_context = census::attach}) {
    save(folder / "m.onnx", networks::accumulator());
    save(folder / "p.toml",
         fmt::format("[[stages]]\nmodel = 'm.onnx'\ninputs = {{ in.content = 'data', last.history = 'out' }}\n"
                     "[[stages]]\n{}\ninputs.a.image = 'out'\noutputs = ['b']",
                     is_cuda_ ? "kernel = 'k.cu'\nbackend = 'cuda'" : "kernel = 'k.comp'"));
    save_kernel("0");
    pass_ = *device_.context().compile(*tp::Model::load({.path = (folder / "p.toml").c_str()}), {.backends = backend});
    reserve(kRoom);
  }

  void resize(VkExtent2D extent) {
    if (extent.width > reserved_.width || extent.height > reserved_.height) reserve(extent);
    if (extent.width != extent_.width || extent.height != extent_.height) resized_ = true;
    extent_ = extent;
  }
  void reserve(VkExtent2D extent) {
    pass_.reserve({extent}).check();
    reserved_ = extent;
    history_.clear();
  }
  void reserve_exactly() { reserve(extent_); }

  void reload(int amount) {
    save_kernel(std::to_string(amount));
    if (*pass_.reload()) history_.clear();
    amount_ = static_cast<float>(amount);
  }
  void reload_broken() {
    save_kernel("broken" + std::to_string(count_));
    ASSERT_FALSE(pass_.reload());
  }

  void frame(float value, bool reset) {
    Slot& slot = slots_[count_++ % slots_.size()];
    check(slot);
    const VkClearColorValue colour{{value, value, value, value}};
    const VkImageSubresourceRange range{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    device_.vk().vkCmdClearColorImage(slot.recorder.begin(), slot.image.handle(), VK_IMAGE_LAYOUT_GENERAL, &colour, 1,
                                      &range);
    slot.recorder.barrier();
    const tp::Binding binding{.view = slot.image.view(), .extent = extent_};
    slot.recorder.record(pass_, {.inputs = {&binding, 1}, .outputs = {&binding, 1}, .reset = reset});
    slot.recorder.barrier();
    kit::record_copy(device_, slot.recorder.commands(), slot.image, slot.readback);
    slot.recorder.submit();

    if (std::exchange(resized_, false) || reset) history_.clear();
    history_ = next_history(value);
    slot.width = extent_.width;
    slot.number = count_;
    slot.expected = history_;
    for (float& each : slot.expected) each += amount_;
  }

  // In one state, once everything that was replaced has been freed.
  Usage settle() {
    reload(0);
    reserve(kRoom);
    // The library frees on a thread of its own, and a driver may then wait for another submission.
    for (int round = 0; round < 3; ++round) {
      for (int repeat = 0; repeat < 4; ++repeat) frame(0.5F, false);
      for (Slot& slot : slots_) check(slot);
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
    }
    const double card = card_megabytes(device_);  // first, since it may start CUDA
    const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    using namespace census;
    return {fmt::format("{} allocations, {} descriptor pools, {} pipelines, {} semaphores, {} open files",
                        +live[kMemory], +live[kDescriptorPool], +live[kPipeline], +live[kSemaphore], descriptors),
            heap_megabytes(), card};
  }

 private:
  struct Slot {
    explicit Slot(const kit::Device& device)
        : image(device, {.extent = kRoom, .format = VK_FORMAT_R32G32B32A32_SFLOAT}),
          readback(device, VkDeviceSize{kRoom.width} * kRoom.height * 16, 0, kit::Memory::Download),
          recorder(device) {}

    kit::GpuImage image;
    kit::Buffer readback;
    kit::Recorder recorder;
    size_t width = 1, number = 0;
    std::vector<float> expected;
  };

  void save_kernel(const std::string& amount) const {
    save(folder_ / (is_cuda_ ? "k.cu" : "k.comp"),
         "void pixel(Pass pass, int x, int y) { store(pass.b, x, y, load(pass.a, x, y) + float(" + amount + ")); }");
  }

  std::vector<float> next_history(float value) const {
    const auto width = static_cast<int>(extent_.width);
    const auto height = static_cast<int>(extent_.height);
    std::vector<float> next(static_cast<size_t>(width * height), value);
    for (int index = 0; index < std::ssize(history_); ++index) {
      for (int y = std::max(index / width - 1, 0); y <= std::min(index / width + 1, height - 1); ++y) {
        for (int x = std::max(index % width - 1, 0); x <= std::min(index % width + 1, width - 1); ++x) {
          next[y * width + x] += history_[index] / 16;
        }
      }
    }
    return next;
  }

  static void check(Slot& slot) {
    slot.recorder.wait();
    for (size_t index = 0; index < slot.expected.size(); ++index) {
      std::array<float, 4> pixel{};
      std::memcpy(pixel.data(), &slot.readback.mapped()[(index / slot.width * kRoom.width + index % slot.width) * 16],
                  16);
      ASSERT_NEAR(pixel[index % 4], slot.expected[index], 5e-3) << "frame " << slot.number << ", pixel " << index;
    }
  }

  const Scratch& folder_;
  bool is_cuda_;
  kit::Device device_;
  tp::Pass pass_;
  std::array<Slot, 3> slots_{Slot(device_), Slot(device_), Slot(device_)};
  VkExtent2D extent_ = kRoom, reserved_{};
  bool resized_ = false;
  size_t count_ = 0;
  float amount_ = 0;
  std::vector<float> history_;
};

void soak(SoakHost& host, std::mt19937& random, int64_t frames) {
  const auto below = [&](uint32_t end) { return static_cast<uint32_t>(random() % end); };
  for (int64_t frame = 0; frame < frames && !testing::Test::HasFailure(); ++frame) {
    if (below(10) == 0) host.resize({1 + below(kRoom.width), 1 + below(kRoom.height)});
    if (below(60) == 0) host.reserve_exactly();
    if (below(40) == 0) host.reload(static_cast<int>(below(3)));
    if (below(150) == 0) host.reload_broken();
    host.frame(static_cast<float>(below(256)) / 256, below(20) == 0);
  }
}

using Soak = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Soak, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

TEST_P(Soak, GivesRightFramesAndHoldsNoMoreAtTheEnd) {
  const int64_t frames = tensorpass::environment_number("TENSORPASS_SOAK_FRAMES").value_or(200);
  const Scratch folder;
  SoakHost host(GetParam(), folder);
  std::mt19937 random;
  for (const int amount : {1, 2}) host.reload(amount);
  host.reload_broken();
  soak(host, random, frames / 5);
  const Usage before = host.settle();
  soak(host, random, frames);
  const Usage after = host.settle();
  fmt::print("{} frames: {}; heap {:.1f} to {:.1f} MB; card {:.0f} to {:.0f} MB\n", frames, after.objects,
             before.heap_megabytes, after.heap_megabytes, before.card_megabytes, after.card_megabytes);
  EXPECT_GT(census::live[census::kPipeline], 0) << "nothing is being counted";
  EXPECT_EQ(after.objects, before.objects);
  EXPECT_LT(after.heap_megabytes, before.heap_megabytes + 4);
  EXPECT_LT(after.card_megabytes, before.card_megabytes + 4);
}

}  // namespace
