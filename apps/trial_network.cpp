// Spells the network as ONNX: a 3x3 convolution that splits a blur into its two signs, a ReLU, and their difference.
#include "apps/trial_network.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "kit/onnx_writer.h"
#include "kit/runner.h"

namespace app {
namespace {

constexpr int kWidth = 21, kHeight = 6, kChannels = 3, kHidden = 2 * kChannels;
constexpr float kTolerance = 0.01F;

// A box filter from each channel to those of the same colour, negated for the second half of the hidden channels.
void add_box_filter(kit::OnnxWriter& onnx, const char* name, size_t made, size_t given, size_t side) {
  std::vector<float> values;
  for (size_t index = 0; index < made * given * side * side; ++index) {
    const size_t from = index / (side * side) % given;
    const size_t to = index / (side * side * given);
    const float sign = std::max(from, to) < size_t{kChannels} ? 1 : -1;
    values.push_back(from % kChannels == to % kChannels ? sign / static_cast<float>(side * side) : 0.0F);
  }
  onnx.add_weights(name, {made, given, side, side}, values);
}

std::string network() {
  kit::OnnxWriter onnx;
  onnx.add_input("x", kChannels);
  onnx.add_output("y", kChannels);
  add_box_filter(onnx, "split", kHidden, kChannels, 3);
  add_box_filter(onnx, "join", kChannels, kHidden, 1);
  onnx.add_node("Conv", {"x", "split"}, "signs");
  onnx.add_node("Relu", {"signs"}, "parts");
  onnx.add_node("Conv", {"parts", "join"}, "y");
  return onnx.encode("trial", "inputs.x = {content = 'data'}");
}

// The pass repeats the image's edge.
float sample(int x, int y, int channel) {
  return std::sin(0.4F * std::clamp(x, 0, kWidth - 1) + 0.9F * std::clamp(y, 0, kHeight - 1) + channel);
}

float blurred(int x, int y, int channel) {
  float sum = 0;
  for (int tap = 0; tap < 9; ++tap) sum += sample(x + tap % 3 - 1, y + tap / 3 - 1, channel);
  return sum / 9;
}

}  // namespace

void run_trial_network(const kit::Host& host, const std::string& backend) {
  const std::string bytes = network();
  const tp::Model model =
      kit::take(tp::Model::load({.path = "trial.onnx", .data = bytes.data(), .data_bytes = bytes.size()}));
  kit::HostValue image{.shape = {kHeight, kWidth, 4}};
  for (int index = 0; index < kHeight * kWidth * 4; ++index) {
    image.floats.push_back(sample(index / 4 % kWidth, index / 4 / kWidth, index % 4));
  }
  const std::vector<float> result = kit::Runner(host, model, {.backends = backend.c_str()}).run({&image, 1})[0].floats;
  for (int index = 0; index < kHeight * kWidth * 4; ++index) {
    const int x = index / 4 % kWidth;
    const int y = index / 4 / kWidth;
    if (index % 4 == 3 || std::abs(result.at(index) - blurred(x, y, index % 4)) <= kTolerance) continue;
    tensorpass::fail(tensorpass::ErrorCode::DeviceFault,
                     "a test network gave {} at pixel ({}, {}), where the answer is {}\n"
                     "  update the driver, and leave this back end out until this passes",
                     result[index], x, y, blurred(x, y, index % 4));
  }
}

}  // namespace app
