// Reloading a pass whose files have changed, and the stages of a chain.
#include <array>
#include <filesystem>

#include "contract/support/fixture.h"
#include "files/scratch.h"

namespace {

constexpr VkExtent2D kFrame{6, 4};

std::string adding(const std::string& amount) {
  return "#include \"amount.h\"\nvoid pixel(Pass pass, int x, int y) {\n  store(pass.b, x, y, load(pass.a, x, y) + " +
         amount + ");\n}";
}

// Its parameter is a back end; the kernel is in the language that suits it.
class Reload : public OnBackend {
 protected:
  static bool is_cuda() { return std::string_view(GetParam()).starts_with("cuda"); }
  std::string kernel_path() const { return folder_ / (is_cuda() ? "k.cu" : "k.comp"); }
  static std::string kernel_lines() {
    return is_cuda() ? "kernel = 'k.cu'\nbackend = 'cuda'\n" : "kernel = 'k.comp'\n";
  }

  tp::Pass open(const std::string& text) {
    save(folder_ / "amount.h", "#define AMOUNT 1.0f");
    save(kernel_path(), adding("AMOUNT"));
    save(folder_ / "p.toml", text);
    return compile(*tp::Model::load({.path = (folder_ / "p.toml").c_str()}), kFrame);
  }
  tp::Pass open_kernel() { return open(kernel_lines() + "inputs = ['a']\noutputs = ['b']\n"); }

  std::vector<float> frame(tp::Pass& pass, VkExtent2D room = kFrame) {
    const kit::GpuImage result = filled_image(room, -1);
    run_frame(pass, tens_.binding(), result.binding());
    return kit::download_rgba(device(), result);
  }

  Scratch folder_;
  kit::GpuImage tens_ = filled_image(kFrame, 10);
};
INSTANTIATE_TEST_SUITE_P(, Reload, testing::Values("cuda", "cuda-interop", "vulkan"), backend_test_name);

TEST_P(Reload, TakesEachSavedEditAndKeepsTheLastGoodVersion) {
  tp::Pass pass = open_kernel();
  EXPECT_FALSE(*pass.reload());
  EXPECT_EQ(frame(pass)[0], 11);

  save(folder_ / "amount.h", "#define AMOUNT 2.0f");
  EXPECT_TRUE(*pass.reload());
  EXPECT_EQ(frame(pass)[0], 12);

  save(kernel_path(), adding("oops"));
  EXPECT_TRUE(fails_with(pass.reload(), TP_ERROR_INVALID_INPUT, kernel_path() + ":3"));
  EXPECT_FALSE(*pass.reload()) << "one edit gives one error";
  EXPECT_EQ(frame(pass)[0], 12);

  save(kernel_path(), "#include \"new.h\"\n" + adding("NEW"));
  EXPECT_TRUE(fails_with(pass.reload(), TP_ERROR_INVALID_INPUT, "no such file"));
  save(folder_ / "new.h", "#define NEW 3.0f");
  EXPECT_TRUE(*pass.reload());
  EXPECT_EQ(frame(pass)[0], 13);

  std::filesystem::remove(tensorpass::native_path(folder_ / "p.toml"));
  EXPECT_TRUE(fails_with(pass.reload(), TP_ERROR_INVALID_INPUT, "p.toml"));
  EXPECT_EQ(frame(pass)[0], 13);
}

TEST_P(Reload, MayChangeShapesAndHistory) {
  tp::Pass pass = open_kernel();
  frame(pass);
  save(kernel_path(), adding("load(pass.last, x, y)"));
  save(folder_ / "p.toml", kernel_lines() + "inputs = { a = {}, last = { history = 'b', zoom = 2 } }\n" +
                               "outputs.b.shape = [1, 4, '2 * height', '2 * width']");
  const std::optional<tp::Model> model = *pass.reload();
  ASSERT_TRUE(model && model->info().has_history);
  const VkExtent2D room = *model->output_extent({kFrame});
  EXPECT_EQ(room.width, 12U);
  EXPECT_THROW(frame(pass), std::exception) << "the old output has too little room";
  EXPECT_EQ(frame(pass, room).back(), 10);
  EXPECT_EQ(frame(pass, room).back(), 20);
}

TEST_P(Reload, MayAddAnInputThatFollowsTheReservedSize) {
  tp::Pass pass = open_kernel();
  save(folder_ / "p.toml", kernel_lines() + "inputs = { a = {}, small = { zoom = 0.5 } }\noutputs = ['b']");
  const std::optional<tp::Model> model = *pass.reload();
  ASSERT_TRUE(model);
  EXPECT_EQ(model->output_extent({.extent = {7, 5}})->width, 7U);
  EXPECT_NO_THROW(pass.reserve({.extent = {7, 5}}).check());
}

TEST_P(Reload, FollowsANetworksFile) {
  save(folder_ / "m.onnx", networks::add_one());
  tp::Pass pass = open("model = 'm.onnx'\ninputs.in.content = 'data'");
  EXPECT_EQ(frame(pass)[0], 11);
  save(folder_ / "m.onnx", networks::box());
  EXPECT_TRUE(*pass.reload());
  EXPECT_EQ(frame(pass)[0], 40);
}

using Chain = Reload;
INSTANTIATE_TEST_SUITE_P(, Chain, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

std::string stage(const std::string& code, const char* input, const char* output) {
  return "[[stages]]\n" + code + "inputs." + input + " = { image = 'color', content = 'data' }\noutputs." + output +
         ".image = 'color'\n";
}

TEST_P(Chain, OfNetworkKernelAndNetworkReportsItsStagesAndSplits) {
  save(folder_ / "m.onnx", networks::box());
  const std::string network = stage("model = 'm.onnx'\n", "in", "out");
  tp::Pass pass = open(network + stage("name = 'add'\n" + kernel_lines(), "a", "b") + network);
  const tp::PassInfo info = pass.info();
  const std::string_view backend = GetParam();
  EXPECT_EQ(info.split_count, backend == "cpu" ? 2U : backend == "cuda-interop" ? 1U : 0U);
  ASSERT_EQ(info.stage_count, 3U);
  EXPECT_EQ(info.stages[0].backend, backend);
  EXPECT_STREQ(info.stages[1].name, "add");
  EXPECT_EQ(info.stages[1].backend, backend == "cpu" ? "vulkan" : backend);
  EXPECT_EQ(frame(pass)[0], 40 + 60 + 60 + 90 + 4);
}

TEST_P(Chain, MixesLanguagesAndBackEnds) {
  save(folder_ / "m.onnx", networks::box());
  save(folder_ / "g.comp", adding("100.0f"));
  const std::string network = stage("model = 'm.onnx'\n", "in", "out");
  open_kernel();
  save(folder_ / "p.toml", network + stage("kernel = 'g.comp'\n", "a", "b") + stage(kernel_lines(), "a", "b") +
                               stage("model = 'm.onnx'\nbackend = 'cpu'\n", "in", "out"));
  const std::string backends = std::string(GetParam()) + ",cpu";
  tp::Pass pass = *shared_host().context().compile(*tp::Model::load({.path = (folder_ / "p.toml").c_str()}),
                                                   {.flags = TP_PASS_TIME_LAUNCHES, .backends = backends.c_str()});
  pass.reserve({kFrame}).check();
  EXPECT_STREQ(pass.info().stages[3].backend, "cpu");
  for (int repeat = 0; repeat < 3; ++repeat) EXPECT_EQ(frame(pass)[0], 40 + 60 + 60 + 90 + 4 * 101);
  for (const tp::LaunchInfo& launch : pass.launches()) EXPECT_GT(launch.milliseconds, 0) << launch.summary;
}

TEST_P(Chain, GivesAKernelItsParametersAndTheFramesJitter) {
  open_kernel();
  save(kernel_path(), adding("pass.gain * pass.jitter.y"));
  save(folder_ / "p.toml", kernel_lines() + "inputs = ['a']\noutputs = ['b']\n" +
                               "parameters = { gain = { value = 2, min = -1, max = 8 }, jitter = [0, 0] }");
  const tp::Model model = *tp::Model::load({.path = (folder_ / "p.toml").c_str()});
  EXPECT_EQ(model.ports(TP_INPUT)->at(1).max_value, 8);
  tp::Pass pass = compile(model, kFrame);
  const kit::GpuImage result = filled_image(kFrame, -1);
  const tp::Binding out = result.binding();
  for (const float gain : {3.0F, 5.0F}) {
    const std::array inputs{tens_.binding(), tp::Binding{.name = "gain", .values = &gain, .value_count = 1}};
    run_frame(pass, {.inputs = inputs, .outputs = {&out, 1}, .jitter = {0.5F, 0.25F}});
    EXPECT_EQ(kit::download_rgba(device(), result)[0], 10 + gain / 4);
  }
}

}  // namespace
