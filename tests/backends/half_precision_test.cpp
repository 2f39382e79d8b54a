// The graph that `tensorrt` is given, run by ONNX Runtime's CPU provider; and the refusal where there is no TensorRT.
#include <algorithm>
#include <cmath>

#include "backends/onnxruntime/session.h"
#include "base/environment.h"
#include "contract/support/fixture.h"
#include "model/onnx/conversions.h"
#include "model/onnx/proto.h"

namespace {

using namespace tensorpass;

// The operator of each node that works on halves.
std::vector<std::string> half_nodes(const Model& model, const std::vector<std::string>& fp32_nodes = {}) {
  const auto converted = parse_model(onnx::in_half_precision(model, model.proto->bytes, fp32_nodes), "converted");
  std::vector<std::string> types;
  for (const onnx::NodeProto& node : converted->proto->graph.nodes) {
    if (node.op_type != "Cast" && node.outputs[0].starts_with("tensorpass_half_")) types.push_back(node.op_type);
  }
  return types;
}

// The largest difference from fp32 in the last output, as a share of its peak.
float half_error(const std::shared_ptr<const Model>& model, const std::vector<int64_t>& shape, float scale = 1) {
  Tensor input{
      .shape = shape,
      .floats = random_image({static_cast<uint32_t>(shape[1] * shape[2]), static_cast<uint32_t>(shape[3])}).floats};
  input.floats.resize(input.floats.size() / 4);
  for (float& value : input.floats) value *= scale;
  const std::vector<Tensor> inputs(model->inputs.size(), input);
  const auto runtime = std::make_shared<const OnnxRuntime>();
  const std::vector<float> exact = OnnxSession(runtime, model).run(inputs).back().floats;
  const std::vector<float> half = OnnxSession(runtime, model, {.half_precision = true}).run(inputs).back().floats;
  const auto [least, most] = std::ranges::minmax(exact);
  return largest_difference(half, exact) / std::max({1.0F, -least, most});
}

TEST(HalfPrecision, TakesConvolutionsAndWhatLiesBetweenThem) {
  const auto unet = parse_model(networks::unet(), "unet");
  const std::vector<std::string> all = half_nodes(*unet);
  for (const char* type : {"Conv", "MaxPool", "Resize"}) {
    EXPECT_EQ(std::ranges::count(all, type),
              std::ranges::count(unet->proto->graph.nodes, type, &onnx::NodeProto::op_type))
        << type;
  }
  const auto first = std::ranges::find(unet->proto->graph.nodes, "Conv", &onnx::NodeProto::op_type);
  EXPECT_EQ(std::ranges::count(half_nodes(*unet, {first->name}), "Conv"), std::ranges::count(all, "Conv") - 1);
  EXPECT_EQ(half_nodes(*parse_model(networks::global_mean(), "mean")), std::vector<std::string>{"Conv"});

  const float error = half_error(unet, {1, 4, 8, 12});
  EXPECT_GT(error, 0) << "nothing was rounded";
  EXPECT_LT(error, 5e-3);
}

TEST(HalfPrecision, KeepsRealModelsWithinOnePercent) {
  const auto data = environment_variable("TENSORPASS_TEST_DATA");
  if (!data) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  struct Case {
    const char* name;
    std::vector<int64_t> shape;
    float scale = 1;
  };
  for (const Case& each :
       {Case{"espcn_x3", {1, 1, 24, 24}}, Case{"oidn_rt_ldr_alb_nrm", {1, 3, 32, 32}},
        Case{"span_nomosuni_x2", {1, 3, 16, 16}}, Case{"sci_lowlight", {1, 3, 16, 16}},
        Case{"style_mosaic", {1, 3, 48, 48}, 255}, Case{"waifu2x_upresnet10", {1, 3, 32, 32}},
        Case{"realesr-animevideov3", {1, 3, 16, 16}}, Case{"lytnet_lowlight_nhwc", {1, 240, 320, 3}}}) {
    const auto model = load_model(*data + "/models/" + each.name + ".onnx");
    EXPECT_FALSE(half_nodes(*model).empty()) << each.name;
    EXPECT_LT(half_error(model, each.shape, each.scale), 1e-2) << each.name;
  }
}

TEST(TensorRt, ThatIsAbsentIsRefusedWithTheRemedy) {
  const tp::Context& context = shared_host().context();
  if (context.probe("tensorrt")) GTEST_SKIP() << "TensorRT is installed";
  const tp::Model model = load(networks::box());
  EXPECT_TRUE(fails_with(context.compile(model, {.backends = "tensorrt"}), TP_ERROR_UNAVAILABLE, "TensorRT"));
  const tp::Pass pass = *context.compile(model, {.backends = "tensorrt,cpu"});
  ASSERT_EQ(pass.info().refusal_count, 1U);
  EXPECT_STREQ(pass.info().refusals[0].backend, "tensorrt");
  EXPECT_TRUE(fails_with(tp::Context::create({})->probe("tensorrt"), TP_ERROR_UNAVAILABLE, "ONNX Runtime's GPU build"));
}

}  // namespace
