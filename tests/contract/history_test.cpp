// When history holds and when it is forgotten, and what a warp makes of jitter.
#include <array>

#include "contract/support/fixture.h"

namespace {

constexpr VkExtent2D kHistoryExtent{8, 8};

class History : public OnBackend {
 protected:
  // What the accumulator makes of a centre pixel, from an image of ones.
  float frame(tp::Pass& pass, bool reset = false, VkExtent2D extent = kHistoryExtent) {
    const tp::Binding in{.view = ones_.view(), .extent = extent};
    const tp::Binding out = result_.binding();
    run_frame(pass, {.inputs = {&in, 1}, .outputs = {&out, 1}, .reset = reset});
    return kit::download_rgba(device(), result_)[size_t{4} * (3 * kHistoryExtent.width + 3)];
  }

  kit::GpuImage ones_ = filled_image(kHistoryExtent, 1), result_ = filled_image(kHistoryExtent, -1);
};
INSTANTIATE_TEST_SUITE_P(, History, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

constexpr float kFirst = 1, kSecond = 1 + 9.0F / 16;

TEST_P(History, IsForgottenOnAResetAResizeANewReservationAndACancel) {
  const tp::Model model = load(networks::accumulator());
  EXPECT_TRUE(model.info().has_history);
  EXPECT_EQ(model.ports(TP_INPUT)->size(), 1U);
  tp::Pass pass = compile(model, kHistoryExtent);
  EXPECT_EQ(pass.info().history_bytes, 8 * 8 * 4 * sizeof(float));
  EXPECT_EQ(frame(pass), kFirst);
  EXPECT_EQ(frame(pass), kSecond);
  EXPECT_EQ(frame(pass, true), kFirst);
  EXPECT_EQ(frame(pass, false, {7, 8}), kFirst);
  frame(pass, false, {0, 0});  // is no frame at all
  EXPECT_EQ(frame(pass, false, {7, 8}), kSecond);
  pass.reserve({kHistoryExtent}).check();
  EXPECT_EQ(frame(pass, false, {7, 8}), kFirst);

  EXPECT_EQ(frame(pass), kFirst);
  const std::array bindings{ones_.binding(), result_.binding()};
  kit::Recorder dropped(device());
  pass.begin(dropped.begin(), {{bindings.data(), 1}, {&bindings[1], 1}}).check();
  pass.cancel().check();
  EXPECT_EQ(frame(pass), kFirst);
  EXPECT_EQ(frame(pass), kSecond);
}

TEST_P(History, IsEachViewsOwn) {
  const tp::Model model = load(networks::accumulator());
  tp::Pass left = compile(model, kHistoryExtent);
  tp::Pass right = compile(model, kHistoryExtent);
  EXPECT_EQ(frame(left), kFirst);
  EXPECT_EQ(frame(right), kFirst);
  EXPECT_EQ(frame(left), kSecond);
}

TEST_P(History, IsNotCutIntoBands) {
  if (GetParam() == std::string_view("cpu")) GTEST_SKIP() << "cpu has no memory budget";
  tp::Pass pass =
      *shared_host().context().compile(load(networks::accumulator()), desc({.memory_budget_bytes = 1 << 16}));
  EXPECT_TRUE(fails_with(pass.reserve({{64, 512}}), TP_ERROR_UNSUPPORTED, "nor can it run in bands: it has history"));
}

// One lit pixel in the first frame, and where the middle of its box is in the second.
TEST_P(History, MovesByTheChangeInJitterIfAskedTo) {
  for (const auto& [use, x, y] : {std::tuple{"ignore", 3, 4}, {"add", 2, 6}, {"remove", 4, 2}}) {
    const tp::Model model = load(networks::accumulator(std::string("{ image = 'motion', jitter = '") + use + "' }"));
    EXPECT_EQ(model.info().uses_jitter, use != std::string_view("ignore"));
    tp::Pass pass = compile(model, kHistoryExtent);
    std::vector<float> pixels(size_t{4} * 8 * 8);
    const auto red = [&](int column, int row) -> float& { return pixels[size_t{4} * (row * 8 + column)]; };
    red(3, 4) = 16;
    kit::upload_rgba(device(), ones_, pixels);
    const kit::GpuImage zeros = filled_image(kHistoryExtent, 0);
    const tp::Binding out = result_.binding();
    run_frame(pass,
              {.inputs = std::array{ones_.binding(), zeros.binding()}, .outputs = {&out, 1}, .jitter = {-0.5F, 1}});
    run_frame(pass,
              {.inputs = std::array{zeros.binding(), zeros.binding()}, .outputs = {&out, 1}, .jitter = {0.5F, -1}});
    pixels = kit::download_rgba(device(), result_);
    EXPECT_EQ(red(x - 1, y - 1), 1) << use;
    EXPECT_EQ(red(x + 1, y + 1), 1) << use;
  }
}

}  // namespace
