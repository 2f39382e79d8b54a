// What gets fused and what it costs, on devices that CI does not have.
#include "codegen/program.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "model/operations.h"
#include "plan/cost_model.h"

namespace tensorpass {
namespace {

const Target kHopper{.language = Language::Cuda,
                     .shared_bytes = 47 << 10,
                     .max_threads = 1024,
                     .multiprocessor_shared_bytes = 48 << 10,
                     .multiprocessors = 132,
                     .compute_capability = 90,
                     .wgmma = true};
const Target kWideSubgroups{
    .shared_bytes = 32 << 10, .max_threads = 256, .matrix_shapes = {{16, 16, 16}}, .subgroup_size = 64};

class Network {
 public:
  explicit Network(int channels)
      : input(builder_.input("x", PortKind::Buffer, {1, channels, builder_.symbol("h"), builder_.symbol("w")})) {}

  Value layer(Value x, int64_t outputs, int dilation = 1, float weight = 0.1F) {
    const int64_t inputs = x.dim(1).constant().value();
    const Tensor weights{.shape = {outputs, inputs, 3, 3}, .floats = std::vector<float>(outputs * inputs * 9, weight)};
    const Pair spacing{dilation, dilation};
    return maximum(conv(x, builder_.constant(weights), {.dilations = spacing, .pads = spacing}, spacing) + 0.5, 0.0);
  }

  Value unet() {
    const Value top = pool(layer(layer(input, 32), 32), {});
    const Value bottom = layer(pool(layer(top, 48), {}), 64);
    const Value middle = layer(concat({upsample(bottom, {2, 2}), top}, 1), 64);
    return layer(layer(layer(concat({upsample(middle, {2, 2}), input}, 1), 64), 32), 3);
  }

  Program generate(Value output, const Target& target, ProgramOptions options = {}) {
    options.watch = false;
    builder_.output("y", PortKind::Buffer, output);
    return generate_program(builder_.finish(), target, options);
  }

 private:
  GraphBuilder builder_;

 public:
  const Value input;
};

std::vector<std::string> network_summaries(const Program& program) {
  std::vector<std::string> summaries;
  for (const Launch& launch : program.launches) {
    if (launch.stage == Stage::Network) summaries.push_back(launch.summary);
  }
  return summaries;
}

uint64_t arena_bytes(const Program& program, int64_t height, int64_t width) {
  return lay_out_arena(arena_requests(program, std::array{height, width})).bytes;
}

TEST(Program, AUNetIsOneKernelForEachConvolution) {
  for (const Target& target : {kHopper, kWideSubgroups}) {
    Network net(9);
    const std::vector<std::string> expected{"conv 3x3 9>32 +elementwise",
                                            "conv 3x3 32>32 +elementwise +pool",
                                            "conv 3x3 32>48 +elementwise +pool",
                                            "conv 3x3 48>64 +elementwise",
                                            "conv 3x3 96>64 +concat +elementwise +upsample",
                                            "conv 3x3 73>64 +concat +elementwise +upsample",
                                            "conv 3x3 64>32 +elementwise",
                                            "conv 3x3 32>3 +elementwise"};
    EXPECT_EQ(network_summaries(net.generate(net.unet(), target)), expected);
  }
}

TEST(Program, AShuffleAndItsResidualJoinTheLastConvolution) {
  Network net(3);
  const Value output = depth_to_space(net.layer(net.layer(net.input, 24), 12), 2, true) + upsample(net.input, {2, 2});
  const Program program = net.generate(output, kHopper);
  EXPECT_EQ(network_summaries(program).back(), "conv 3x3 24>12 +elementwise +shuffle +upsample");
  EXPECT_EQ(program.launches.size(), 4U);
}

TEST(Program, EqualLayersShareAKernel) {
  Network net(64);
  Value x = net.input;
  for (int layer = 1; layer <= 6; ++layer) x = net.layer(x, 64, 1, 0.01F * static_cast<float>(layer));
  const Program program = net.generate(x, kHopper);
  EXPECT_EQ(program.launches.size(), 8U);
  EXPECT_EQ(program.kernels.size(), 3U);
}

TEST(Program, TheArenaGrowsWithThePixelCount) {
  Network net(9);
  const Program program = net.generate(net.unet(), kHopper);
  EXPECT_LT(arena_bytes(program, 1088, 1920), 500'000'000U);
  EXPECT_LE(arena_bytes(program, 2176, 3840), 4 * arena_bytes(program, 1088, 1920));
}

TEST(Program, EveryTilingFitsItsDevice) {
  for (const Target& target : {kHopper, kWideSubgroups}) {
    Network net(40);
    const Value output = pool(net.layer(net.input, 24), {});
    const Launch first = net.generate(output, target).launches.at(1);
    ASSERT_GT(first.tiling_count, 1);
    for (int tiling = 0; tiling < first.tiling_count; ++tiling) {
      Network again(40);
      const Program program =
          again.generate(pool(again.layer(again.input, 24), {}), target, {.tilings = {{first.tuning_key, tiling}}});
      const Launch& launch = program.launches[1];
      EXPECT_EQ(launch.tiling == first.tiling, tiling == 0) << launch.tiling;
      EXPECT_LE(static_cast<int>(program.kernels[launch.kernel].shared_bytes), target.shared_bytes) << launch.tiling;
      EXPECT_LE(static_cast<int>(program.kernels[launch.kernel].threads), target.max_threads) << launch.tiling;
    }
  }
}

TEST(Program, ARingHasTwoSlotsAtAnyStageSize) {
  const compiler::ConvForm form{.channels = 8, .sources = {{.channels = 8}}};
  for (const int capability : {75, 80, 86, 90}) {
    const Target target{.language = Language::Cuda, .shared_bytes = 47 << 10, .compute_capability = capability};
    for (int window = 1; window < 1400; ++window) {
      const compiler::SegmentWork segment{{0, 0, 1, 1}, {1, window}, 1, 1, 1, 1};
      compiler::Tiling tiling;
      ASSERT_TRUE(compiler::fit_and_estimate({&form, {segment}, {1, 1080, 1920}}, target, tiling));
      ASSERT_GE(tiling.slots, 2) << "sm_" << capability << ", a window of " << window;
    }
  }
}

TEST(Program, WhatTensorCoresCannotHoldRunsDirectly) {
  Network net(16);
  const Program program = net.generate(net.layer(net.layer(net.input, 16, 100), 16, 1, 1e5F), kHopper);
  EXPECT_EQ(network_summaries(program), std::vector<std::string>(2, "direct conv 3x3 16>16 +elementwise"));
}

TEST(Program, LongChainsStayWithinTheLeastPushConstants) {
  Network net(8);
  std::vector<Value> branches;
  for (int branch = 1; branch <= 40; ++branch)
    branches.push_back(net.layer(net.input, 8, 1, 0.01F * static_cast<float>(branch)));
  Value sum = branches.back();
  for (const Value branch : branches) sum = sum * branch + 1;
  for (const Launch& launch : net.generate(sum, kWideSubgroups).launches)
    EXPECT_LE(16 + 4 * launch.arguments.size(), 128U);
}

}  // namespace
}  // namespace tensorpass
