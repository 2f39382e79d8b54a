// The order in which `auto` tries the back ends.
#include "pass/selection.h"

#include <gtest/gtest.h>

#include "contract/support/networks.h"

namespace {

using namespace tensorpass;
using enum BackendKind;

std::vector<BackendKind> order_for(const std::string& onnx, bool software_device = false) {
  const PassModel model(read_pass("test.onnx", {.contents = onnx}));
  return automatic_order(&model, software_device);
}

// Each channel costs 0.3 GFLOP at 1080p.
TEST(Auto, SplitsTheFrameBeforeUsingShadersOnlyForAHeavyNetwork) {
  EXPECT_EQ(order_for(networks::wide(496)), (std::vector{Cuda, Vulkan, CudaInterop, Cpu}));
  EXPECT_EQ(order_for(networks::wide(512)), (std::vector{Cuda, CudaInterop, Vulkan, Cpu}));
  EXPECT_EQ(order_for(networks::wide(512), true).back(), Vulkan);
  EXPECT_EQ(order_for(networks::unknown_operator()).back(), Cpu);
}

}  // namespace
