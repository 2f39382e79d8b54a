// When the watch reports and how it counts, the debug mode in a host that never collects, and exposed tensors.
#include <array>
#include <cmath>

#include "contract/support/fixture.h"
#include "files/scratch.h"

namespace {

using Watch = OnBackend;
using KernelWatch = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Watch, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);
INSTANTIATE_TEST_SUITE_P(, KernelWatch, testing::Values("cuda", "cuda-interop", "vulkan"), backend_test_name);

kit::GpuImage with_nans(VkExtent2D extent, const std::vector<VkOffset2D>& pixels) {
  std::vector<float> rgba = random_image(extent).floats;
  for (const auto [x, y] : pixels) rgba[size_t{4} * (y * extent.width + x) + 1] = NAN;
  kit::GpuImage image = filled_image(extent, 0);
  kit::upload_rgba(device(), image, rgba);
  return image;
}

// Never calls tp_pass_collect.
void submit_frame(tp::Pass& pass, const tp::Binding& input, const tp::Binding& output) {
  kit::Recorder recorder(device());
  recorder.begin();
  recorder.record(pass, {{&input, 1}, {&output, 1}});
  recorder.submit();
  recorder.wait();
}

TEST_P(Watch, ReportsAFrameOnceItIsKnownToHaveFinished) {
  const kit::GpuImage clean = filled_image({16, 12}, 1), result = filled_image({16, 12}, 0);
  const kit::GpuImage bad = with_nans({16, 12}, {{0, 0}, {9, 4}, {5, 7}});
  tp::Pass pass = compile(load(networks::box()), {16, 12}, {.frames_in_flight = 2});
  for (int frame = 0; frame < 7; ++frame) {
    // The rectangle leaves out the first bad pixel, and the other two are overwritten by the result.
    const tp::Binding part{.view = bad.view(), .offset = {2, 1}, .extent = {13, 10}};
    frame == 1 ? submit_frame(pass, part, part) : submit_frame(pass, clean.binding(), result.binding());
    const std::optional<tp::WatchReport> report = pass.poll_watch();
    ASSERT_EQ(report.has_value(), frame == 3) << "in frame " << frame;
    if (!report) continue;
    EXPECT_EQ(kit::describe(*report),
              "input 'in' has a NaN or an infinity at pixel (9, 4) of frame 1, the first of 2 pixels");
  }
}

TEST_P(Watch, IsCollectedAfterAnEmptyFrame) {
  const kit::GpuImage bad = with_nans({16, 12}, {{9, 4}}), result = filled_image({16, 12}, 0);
  tp::Pass pass = compile(load(networks::box()), {16, 12}, {.frames_in_flight = 3});
  submit_frame(pass, bad.binding(), result.binding());
  submit_frame(pass, {.view = bad.view()}, {.view = result.view()});
  pass.collect().check();
  EXPECT_EQ(pass.poll_watch().value().x, 9U);
}

TEST_P(KernelWatch, CountsEachPixelOnceThoughBandsOverlap) {
  const VkExtent2D extent{10, 301};
  std::vector<VkOffset2D> column;
  for (int y = 150; y < 301; ++y) column.push_back({9, y});
  const kit::GpuImage input = with_nans(extent, column), output = filled_image(extent, 0);
  const tp::Model model = load(networks::unet());
  tp::Pass pass = compile(model, extent, {.memory_budget_bytes = compile(model, extent).info().arena_bytes / 2});
  ASSERT_GE(pass.info().band_count, 3U);
  run_frame(pass, input.binding(), output.binding());
  const tp::WatchReport report = pass.poll_watch().value();
  EXPECT_EQ(std::tuple(report.x, report.y, report.count, report.frame_count), std::tuple(9, 150, 151, 1));
  EXPECT_FALSE(pass.poll_watch());
}

TEST(Debug, RefusesALaterFrameOfAHostThatNeverCollects) {
  const Scratch folder;
  save(folder / "k.comp", "void pixel(Pass pass, int x, int y) { store(pass.b, pass.b.count, 0.3); }");
  save(folder / "p.toml", "kernel = 'k.comp'\ninputs = ['a']\noutputs = ['b']");
  const tp::Model model = *tp::Model::load({.path = (folder / "p.toml").c_str()});
  tp::Pass pass = *shared_host().context().compile(model, {.flags = TP_PASS_DEBUG, .frames_in_flight = 1});
  pass.reserve({{4, 4}}).check();
  const kit::GpuImage image = filled_image({4, 4}, 0);
  const std::array bindings{image.binding()};
  submit_frame(pass, bindings[0], bindings[0]);
  kit::Recorder recorder(device());
  EXPECT_TRUE(fails_with(pass.begin(recorder.begin(), {bindings, bindings}), TP_ERROR_DEVICE_FAULT, "k.comp"));
}

TEST(Tensors, AreListedAndCanBeExposedBesideHistory) {
  const tp::Model model = load(networks::accumulator());
  const std::vector<tp::TensorInfo> tensors = *model.tensors();
  std::vector<const char*> names;
  for (const tp::TensorInfo& tensor : tensors) names.push_back(tensor.name);
  EXPECT_EQ(std::vector(tensors[0].shape.extents, tensors[0].shape.extents + 4), (std::vector<int64_t>{1, 4, -1, -1}));
  const tp::Model exposed = *model.expose(names);
  kit::Runner runner(shared_host(), exposed, {.backends = "vulkan"});
  const std::array ones{kit::HostValue{.shape = {3, 3, 4}, .floats = std::vector<float>(36, 1)}};
  runner.run(ones);
  std::vector<float> centres;
  for (const kit::HostValue& output : runner.run(ones)) centres.push_back(output.floats[centres.empty() ? 16 : 4]);
  ASSERT_EQ(centres.size(), 1 + names.size());
  EXPECT_EQ(centres[0], 1 + 9.0F / 16);
  EXPECT_GT(std::ranges::count(centres, 9.0F / 16), 0);

  EXPECT_TRUE(fails_with(model.expose(std::array{"nothing"}), TP_ERROR_INVALID_INPUT, "no tensor 'nothing'"));
  EXPECT_TRUE(fails_with(shared_host().context().compile(exposed, {.backends = "cpu"}), TP_ERROR_UNAVAILABLE,
                         "another runtime"));
}

}  // namespace
