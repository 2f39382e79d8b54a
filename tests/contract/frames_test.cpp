// The frame protocol on every back end: frames in flight, resizes, images of the host's choosing, and misuse.
#include <array>
#include <cmath>
#include <cstring>
#include <future>

#include "contract/support/fixture.h"

namespace {

using Frames = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Frames, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

// A host with three frames in flight. Frame n clears an image to n, and must read n + 1 back from add_one.
class CountingHost {
 public:
  static constexpr VkExtent2D kRoom{24, 16};

  void frame(tp::Pass& pass, VkExtent2D extent) {
    Slot& slot = slots_[count_ % slots_.size()];
    check(slot);
    const auto value = static_cast<float>(count_++);
    const VkClearColorValue colour{{value, value, value, value}};
    const VkImageSubresourceRange range{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    device().vk().vkCmdClearColorImage(slot.recorder.begin(), slot.input.handle(), VK_IMAGE_LAYOUT_GENERAL, &colour, 1,
                                       &range);
    slot.recorder.barrier();
    const tp::Binding input{.view = slot.input.view(), .extent = extent};
    const tp::Binding output = slot.output.binding();
    slot.recorder.record(pass, {{&input, 1}, {&output, 1}});
    slot.recorder.barrier();
    kit::record_copy(device(), slot.recorder.commands(), slot.output, slot.readback);
    slot.recorder.submit();
    slot.extent = extent;
    slot.expected = value + 1;
  }

  void finish() {
    for (Slot& slot : slots_) check(slot);
  }

 private:
  struct Slot {
    kit::GpuImage input = filled_image(kRoom, -1), output = filled_image(kRoom, -1);
    kit::Buffer readback{device(), VkDeviceSize{kRoom.width} * kRoom.height * 16, 0, kit::Memory::Download};
    kit::Recorder recorder{device()};
    VkExtent2D extent{};
    float expected = 0;
  };

  static void check(Slot& slot) {
    slot.recorder.wait();
    for (size_t y = 0; y < slot.extent.height; ++y) {
      std::vector<float> row(size_t{slot.extent.width} * 4);
      std::memcpy(row.data(), &slot.readback.mapped()[y * kRoom.width * 16], row.size() * sizeof(float));
      ASSERT_EQ(row, std::vector<float>(row.size(), slot.expected)) << "row " << y;
    }
  }

  std::array<Slot, 3> slots_;
  size_t count_ = 0;
};

TEST_P(Frames, AreNeverLateWithThreeInFlight) {
  tp::Pass pass = compile(load(networks::add_one()), {8, 8});
  EXPECT_EQ(pass.info().split_count, splits() ? 1U : 0U);
  CountingHost host;
  for (int frame = 0; frame < 100; ++frame) host.frame(pass, {8, 8});
  host.finish();
}

TEST_P(Frames, SurviveResizesAndNewReservationsInFlight) {
  tp::Pass pass = compile(load(networks::add_one()), {16, 16});
  CountingHost host;
  for (int frame = 0; frame < 15; ++frame) host.frame(pass, {16, 16});
  for (uint32_t frame = 0; frame < 15; ++frame) {
    if (frame < 5) pass.reserve({{24, 8 + frame}}).check();
    host.frame(pass, frame % 3 == 2 ? VkExtent2D{5, 3} : VkExtent2D{24, 8});
  }
  host.finish();
}

TEST_P(Frames, GoOnWhileAnotherThreadReserves) {
  tp::Pass pass = compile(load(networks::add_one()), {16, 16});
  CountingHost host;
  auto reserving = std::async(std::launch::async, [&] {
    for (uint32_t width = 16; width <= 24; ++width) pass.reserve({{width, 16}}).check();
  });
  while (reserving.wait_for(std::chrono::seconds(0)) != std::future_status::ready) host.frame(pass, {16, 16});
  reserving.get();
  std::async(std::launch::async, [&] { host.frame(pass, {24, 16}); }).get();
  host.finish();
}

TEST_P(Frames, GoOnWhileAnotherThreadCompiles) {
  tp::Pass pass = compile(load(networks::add_one()), {8, 8});
  CountingHost host;
  const auto compile_box = [] { return compile(load(networks::box()), {8, 8}, {.precision = TP_PRECISION_FP32}); };
  std::array compiling{std::async(std::launch::async, compile_box), std::async(std::launch::async, compile_box)};
  for (std::future<tp::Pass>& worker : compiling) {
    while (worker.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready) host.frame(pass, {8, 8});
    tp::Pass box = worker.get();
    const kit::GpuImage image = filled_image({8, 8}, 1);
    run_frame(box, image.binding(), image.binding());
    EXPECT_EQ(kit::download_rgba(device(), image)[0], 4);
  }
  host.finish();
}

TEST_P(Frames, LeaveNoStaleBorderAfterShrinking) {
  tp::Pass pass = compile(load(networks::box()), {32, 32});
  const kit::GpuImage ones = filled_image({32, 32}, 1);
  run_frame(pass, ones.binding(), filled_image({32, 32}, 0).binding());
  const kit::GpuImage output = filled_image({32, 32}, -1);
  run_frame(pass, {.view = ones.view(), .extent = {20, 20}}, output.binding());
  const auto taps = [](size_t at) { return at == 0 || at == 19 ? 2.0F : 3.0F; };
  std::vector<float> expected(size_t{32} * 32 * 4, -1);
  for (size_t index = 0; index < expected.size(); ++index) {
    const size_t x = index / 4 % 32, y = index / 4 / 32;
    if (x < 20 && y < 20) expected[index] = taps(x) * taps(y);
  }
  EXPECT_EQ(kit::download_rgba(device(), output), expected);
}

TEST_P(Frames, OfOddSizesMatchOnnxRuntime) {
  const tp::Model model = load(networks::unet());
  for (const tp_precision precision : {TP_PRECISION_FP32, TP_PRECISION_FP16}) {
    tp::Pass pass = compile(model, {37, 23}, {.precision = precision});
    std::vector<std::vector<float>> results;
    for (const VkExtent2D extent : {VkExtent2D{16, 16}, {37, 23}, {1, 1}, {16, 16}}) {
      const kit::GpuImage input = filled_image(extent, 0), output = filled_image(extent, NAN);
      kit::upload_rgba(device(), input, random_image(extent).floats);
      run_frame(pass, input.binding(), output.binding());
      results.push_back(kit::download_rgba(device(), output));
      EXPECT_LT(largest_difference(results.back(), reference(model, random_image(extent))),
                precision == TP_PRECISION_FP32 ? 1e-5 : 5e-3);
    }
    EXPECT_EQ(results.front(), results.back());
  }
}

TEST_P(Frames, MayReadAndWriteOneImage) {
  const tp::Model model = load(networks::box());
  const VkExtent2D extent{70, 40};
  tp::Pass pass = compile(model, extent, {.precision = TP_PRECISION_FP32});
  const kit::GpuImage image = filled_image(extent, 0);
  kit::upload_rgba(device(), image, random_image(extent).floats);
  run_frame(pass, image.binding(), image.binding());
  EXPECT_LT(largest_difference(kit::download_rgba(device(), image), reference(model, random_image(extent))), 1e-5);
}

TEST_P(Frames, KeepToTheirRectanglesAndEncodeSrgb) {
  tp::Pass pass = compile(load(networks::add_one()), {1, 1});
  const kit::GpuImage input = filled_image({2, 2}, 0), output = filled_image({3, 1}, 7);
  std::vector<float> texels(16, 5);
  std::fill(texels.begin() + 12, texels.end(), -0.5F);
  kit::upload_rgba(device(), input, texels);
  run_frame(pass, {.view = input.view(), .offset = {1, 1}, .extent = {1, 1}},
            {.view = output.view(), .offset = {1, 0}, .extent = {2, 1}, .encode_srgb = VK_TRUE});
  EXPECT_LT(largest_difference(kit::download_rgba(device(), output),
                               {7, 7, 7, 7, 0.7354F, 0.7354F, 0.7354F, 0.5F, 7, 7, 7, 7}),
            1e-4);
}

TEST_P(Frames, TakeParametersByValue) {
  tp::Pass pass = compile(load(networks::add_two_images()), {1, 1});
  const kit::GpuImage one = filled_image({1, 1}, 1), ten = filled_image({1, 1}, 10), output = filled_image({1, 1}, 0);
  const std::array<float, 2> amounts{100, 200};
  std::vector<tp::Binding> inputs{ten.binding("other"), one.binding("in")};
  const std::array outputs{output.binding("out")};
  run_frame(pass, {inputs, outputs});
  EXPECT_EQ(kit::download_rgba(device(), output)[0], 13);
  inputs.push_back({.name = "amount", .values = amounts.data(), .value_count = 1});
  run_frame(pass, {inputs, outputs});
  EXPECT_EQ(kit::download_rgba(device(), output)[0], 111);
  inputs.back().value_count = 2;
  kit::Recorder recorder(device());
  EXPECT_TRUE(
      fails_with(pass.begin(recorder.begin(), {inputs, outputs}), TP_ERROR_INVALID_INPUT, "'amount' takes 1 values"));
}

TEST_P(Frames, ThatAreEmptyOrWrongRecordNothing) {
  tp::Pass pass = compile(load(networks::add_two_images()), {4, 4});
  const kit::GpuImage input = filled_image({8, 8}, 1), output = filled_image({8, 8}, -1);
  kit::Recorder recorder(device());
  recorder.begin();
  const auto begin = [&](VkExtent2D first, VkExtent2D second, tp::Binding out) {
    const std::array<tp::Binding, 2> inputs{
        {{.view = input.view(), .extent = first}, {.view = input.view(), .extent = second}}};
    return pass.begin(recorder.commands(), {inputs, {&out, 1}});
  };
  const VkExtent2D fit{4, 4};
  EXPECT_FALSE(begin({0, 0}, {0, 0}, output.binding())->split);
  EXPECT_FALSE(begin({4, 0}, {4, 0}, {})->split);
  EXPECT_TRUE(fails_with(begin({5, 4}, {5, 4}, output.binding()), TP_ERROR_INVALID_ARGUMENT, "'in' is 5x4"));
  EXPECT_TRUE(fails_with(begin(fit, {3, 4}, output.binding()), TP_ERROR_INVALID_INPUT, "'in'"));
  EXPECT_TRUE(fails_with(begin(fit, {3, 4}, output.binding()), TP_ERROR_INVALID_INPUT, "'other'"));
  EXPECT_TRUE(fails_with(begin(fit, {0, 0}, output.binding()), TP_ERROR_INVALID_INPUT, "'other'"));
  EXPECT_TRUE(fails_with(begin(fit, fit, {.view = output.view(), .extent = {4, 3}}), TP_ERROR_INVALID_ARGUMENT,
                         "room for 4x3"));
  EXPECT_TRUE(fails_with(begin(fit, fit, {.extent = fit}), TP_ERROR_INVALID_ARGUMENT, "'out' has no view"));
  EXPECT_TRUE(fails_with(begin(fit, fit, output.binding("otu")), TP_ERROR_INVALID_ARGUMENT, "no output 'otu'"));
  recorder.submit();
  recorder.wait();
  EXPECT_EQ(kit::download_rgba(device(), output), std::vector<float>(size_t{8} * 8 * 4, -1));
}

TEST_P(Frames, CanBeCancelledWhileOthersAreInFlight) {
  tp::Pass pass = compile(load(networks::add_one()), {8, 8});
  const kit::GpuImage image = filled_image({8, 8}, 0);
  const std::array bindings{image.binding()};
  CountingHost host;
  kit::Recorder dropped(device());
  uint64_t last_value = 0;
  for (int frame = 0; frame < 9; ++frame) {
    host.frame(pass, {8, 8});
    host.finish();
    const tp::Job job = *pass.begin(dropped.begin(), {bindings, bindings});
    if (splits()) {
      EXPECT_GT(job.ready.value, std::exchange(last_value, job.ready.value));
      EXPECT_TRUE(fails_with(pass.resume(dropped.commands(), job), TP_ERROR_INVALID_ARGUMENT, "out of turn"));
      EXPECT_TRUE(
          fails_with(pass.begin(dropped.commands(), {bindings, bindings}), TP_ERROR_INVALID_ARGUMENT, "still split"));
    }
    pass.cancel().check();
    EXPECT_TRUE(fails_with(pass.launch(job), TP_ERROR_INVALID_ARGUMENT, "out of turn"));
    host.frame(pass, {8, 8});
    host.frame(pass, {8, 8});
  }
  host.finish();
  EXPECT_EQ(kit::download_rgba(device(), image)[0], 0);
}

TEST_P(Frames, NeedAReservation) {
  tp::Pass pass = *shared_host().context().compile(load(networks::add_one()), desc());
  const kit::GpuImage image = filled_image({1, 1}, 0);
  const std::array bindings{image.binding()};
  kit::Recorder recorder(device());
  EXPECT_TRUE(
      fails_with(pass.begin(recorder.begin(), {bindings, bindings}), TP_ERROR_INVALID_ARGUMENT, "tp_pass_reserve"));
}

TEST(OlderCards, KernelsMatchOnnxRuntime) {
  if (!shared_host().context().probe("cuda")) GTEST_SKIP() << "cuda does not run here";
  const tp::Model model = load(networks::unet());
  const std::array input{random_image({137, 23})};
  for (const char* capability : {"75", "86"}) {
    const ScopedVariable older("TENSORPASS_COMPUTE_CAPABILITY", capability);
    kit::Runner runner(shared_host(), model, {.flags = TP_PASS_DEBUG, .backends = "cuda"});
    EXPECT_LT(largest_difference(runner.run(input)[0].floats, reference(model, input[0])), 5e-3) << capability;
  }
}

TEST(FailedLaunch, SignalsDoneAndLeavesThePassUsable) {
  tp::Pass pass = *shared_host().context().compile(load(networks::look_up()), {.backends = "cpu"});
  pass.reserve({{2, 2}}).check();
  const kit::GpuImage bad = filled_image({2, 2}, 50), good = filled_image({2, 2}, 1);
  const std::array bindings{bad.binding()};
  kit::Recorder recorder(device());
  const tp::Job job = *pass.begin(recorder.begin(), {bindings, bindings});
  recorder.submit(job.ready);
  EXPECT_FALSE(pass.launch(job));
  uint64_t done = 0;
  device().vk().vkGetSemaphoreCounterValue(device().handle(), job.done.semaphore, &done);
  EXPECT_EQ(done, job.done.value);
  recorder.wait();

  run_frame(pass, good.binding(), good.binding());
  EXPECT_EQ(kit::download_rgba(device(), good)[0], 11);
}

}  // namespace
