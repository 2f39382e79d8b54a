// What a pass costs its host: time to record, allocations, descriptors and memory; and tuning.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <new>

#include "contract/support/fixture.h"
#include "files/scratch.h"

namespace {
thread_local size_t allocation_count = 0;
}  // namespace

void* operator new(size_t bytes) {
  ++allocation_count;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace {

using Cost = OnBackend;
using KernelCost = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Cost, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);
INSTANTIATE_TEST_SUITE_P(, KernelCost, testing::Values("cuda", "cuda-interop", "vulkan"), backend_test_name);

// On a device of its own, since the validation layer allocates and is slow.
TEST_P(Cost, RecordingAllocatesNothingAndIsQuick) {
  const ScopedVariable no_validation("TENSORPASS_VALIDATION", "0");
  const kit::Device bare({.cache_directory = ""});
  tp::Pass pass = *bare.context().compile(load(networks::unet()), {.backends = GetParam()});
  const kit::GpuImage image(bare, {.extent = {16, 16}});
  kit::Recorder recorder(bare);
  double least_milliseconds = INFINITY;
  for (uint32_t frame = 0; frame < 20; ++frame) {
    size_t before = allocation_count;
    if (frame % 10 == 0) {
      pass.reserve({image.extent()}).check();
      ASSERT_GT(allocation_count, before) << "the library's allocations are not being counted";
    }
    const std::array<tp::Binding, 1> bindings{{{.view = image.view(), .extent = {16 - frame % 3, 16}}}};
    VkCommandBuffer commands = recorder.begin();
    before = allocation_count;
    const tp::Job job = *pass.begin(commands, {bindings, bindings});
    if (splits()) {
      const size_t outside = allocation_count;
      recorder.submit(job.ready);
      pass.launch(job).check();
      commands = recorder.continue_after(job.done);
      before += allocation_count - outside;
      pass.resume(commands, job).check();
    }
    EXPECT_EQ(allocation_count, before) << "in frame " << frame;
    recorder.submit();
    recorder.begin();
    least_milliseconds = std::min(least_milliseconds, recorder.record(pass, {bindings, bindings}));
    recorder.submit();
  }
  recorder.wait();
  EXPECT_LT(least_milliseconds, 0.1);
}

TEST_P(Cost, NoFileDescriptorIsLeaked) {
  if (!std::filesystem::exists("/proc/self/fd")) GTEST_SKIP() << "open descriptors cannot be counted here";
  const auto open_count = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  const tp::Model model = load(networks::add_one());
  const kit::GpuImage image = filled_image({4, 4}, 0);
  const auto cycle = [&] {
    tp::Pass pass = compile(model, image.extent());
    run_frame(pass, image.binding(), image.binding());
  };
  cycle();
  const auto start = open_count();
  for (int count = 0; count < 200; ++count) cycle();
  EXPECT_EQ(open_count(), start);
  EXPECT_EQ(kit::download_rgba(device(), image)[0], 201);
}

TEST_P(KernelCost, BandsGiveTheSamePixelsWithinTheBudget) {
  for (const std::string& onnx : {networks::unet(), networks::upscaler(), networks::assorted()}) {
    const tp::Model model = load(onnx);
    const VkExtent2D largest{10, 301};
    tp::Pass whole = compile(model, largest);
    const uint64_t budget = whole.info().arena_bytes / 2;
    tp::Pass banded = compile(model, largest, {.memory_budget_bytes = budget});
    EXPECT_LE(banded.info().arena_bytes, budget);
    EXPECT_GE(banded.info().band_count, 3U);
    EXPECT_EQ(banded.info().split_count, splits() ? banded.info().band_count : 0);
    for (const VkExtent2D extent : {largest, {9, 298}, {10, 203}, {7, 160}, {10, 20}}) {
      const kit::GpuImage input = filled_image(extent, 0);
      kit::upload_rgba(device(), input, random_image(extent).floats);
      const VkExtent2D room = *model.output_extent({extent});
      const kit::GpuImage expected = filled_image(room, NAN), actual = filled_image(room, NAN);
      run_frame(whole, input.binding(), expected.binding());
      run_frame(banded, input.binding(), actual.binding());
      EXPECT_EQ(largest_difference(kit::download_rgba(device(), actual), kit::download_rgba(device(), expected)), 0)
          << "with " << extent.height << " rows";
    }
  }
}

TEST_P(KernelCost, TensorsPast32BitIndicesAreRightToTheLastPixel) {
  if (device().is_software()) GTEST_SKIP() << "an 8K frame would take hours on a software device";
  const tp::Model model = load(networks::wide(96));
  const std::array input{random_image({7680, 4320})};
  const std::vector<float> output = kit::Runner(shared_host(), model, desc()).run(input)[0].floats;
  const auto last_rows = [](const std::vector<float>& image, ptrdiff_t count) {
    return std::vector<float>(image.end() - count * 7680 * 4, image.end());
  };
  const std::vector<float> expected =
      reference(model, {.shape = {8, 7680, 4}, .floats = last_rows(input[0].floats, 8)});
  EXPECT_LT(largest_difference(last_rows(output, 6), last_rows(expected, 6)), 5e-3);
  EXPECT_EQ(largest_difference(output, output), 0) << "a NaN came through";
}

TEST_P(KernelCost, ABufferPortPast32BitIndicesIsRefused) {
  const std::string onnx = networks::enlarger();
  const tp::RawTensor raw{.direction = TP_OUTPUT};
  const tp::Model model =
      *tp::Model::load({.data = onnx.data(), .data_bytes = onnx.size(), .raw_tensors = &raw, .raw_tensor_count = 1});
  tp::Pass pass = compile(model, {256, 255});
  EXPECT_TRUE(fails_with(pass.reserve({{256, 256}}), TP_ERROR_UNSUPPORTED, "32-bit indices"));
}

TEST_P(KernelCost, WhatCannotRunInBandsIsRefused) {
  const VkExtent2D extent{10, 300};
  const auto with_half_the_memory = [&](const tp::Model& model) {
    return *shared_host().context().compile(
        model, desc({.memory_budget_bytes = compile(model, extent).info().arena_bytes / 2}));
  };
  EXPECT_TRUE(fails_with(with_half_the_memory(load(networks::global_mean())).reserve({extent}), TP_ERROR_UNSUPPORTED,
                         "combines all rows"));

  tp::Pass pass = with_half_the_memory(load(networks::unet()));
  pass.reserve({extent}).check();
  EXPECT_TRUE(fails_with(pass.reserve({{1000, 300}}), TP_ERROR_UNSUPPORTED, "'in' is 1000x300"));
  const kit::GpuImage image = filled_image(extent, 0);
  const std::array bindings{image.binding()};
  kit::Recorder recorder(device());
  EXPECT_TRUE(fails_with(pass.begin(recorder.begin(), {bindings, bindings}), TP_ERROR_INVALID_ARGUMENT,
                         "both input and output"));
  const kit::GpuImage other = filled_image(extent, 0);
  tp::Binding second_view{.view = other.view(), .extent = extent, .image = image.handle()};
  EXPECT_TRUE(fails_with(pass.begin(recorder.commands(), {bindings, {&second_view, 1}}), TP_ERROR_INVALID_ARGUMENT,
                         "both input and output"));
  second_view.image = VK_NULL_HANDLE;
  EXPECT_TRUE(fails_with(pass.begin(recorder.commands(), {bindings, {&second_view, 1}}), TP_ERROR_INVALID_ARGUMENT,
                         "set each binding's `image`"));
  run_frame(pass, image.binding(), filled_image(extent, 0).binding());  // the failed reserve left the old memory
}

TEST_P(KernelCost, TuningIsRightAndIsCached) {
  const Scratch scratch;
  int timings = 0;
  const kit::Host host(
      {.validation = true, .cache_directory = scratch / "cache", .log = [&](tp_log_level, const char* text) {
         timings += std::string_view(text).starts_with("tuning ") ? 1 : 0;
       }});
  const tp::Model model = load(networks::upscaler());
  const std::array input{random_image({19, 11})};
  std::vector<std::vector<std::string>> tilings;
  for (const bool cached : {false, true}) {
    timings = 0;
    kit::Runner runner(host, model, desc({.flags = TP_PASS_TUNE | TP_PASS_TIME_LAUNCHES}));
    EXPECT_LT(largest_difference(runner.run(input)[0].floats, reference(model, input[0])), 2e-2);
    EXPECT_EQ(timings == 0, cached);
    tilings.emplace_back();
    uint64_t flops = 0;
    for (const tp::LaunchInfo& launch : runner.pass().launches()) {
      EXPECT_GT(launch.milliseconds, 0) << launch.label;
      tilings.back().emplace_back(launch.tiling);
      flops += launch.flops;
    }
    EXPECT_EQ(flops, 2U * 19 * 11 * 9 * (3 * 16 + 16 * 12));
  }
  EXPECT_EQ(tilings[0], tilings[1]);
}

}  // namespace
