// Spells the network as ONNX: a 3x3 convolution that splits a blur into its two signs, a ReLU, and their difference.
#include "apps/trial_network.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "kit/runner.h"

namespace app {
namespace {

constexpr int kWidth = 21, kHeight = 6, kChannels = 3, kHidden = 2 * kChannels;
constexpr float kTolerance = 0.01F;

// Protocol buffers' wire format. The field numbers below are those of onnx.proto.
std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}
std::string number(uint64_t field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string nested(uint64_t field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

std::string node(const char* type, std::initializer_list<const char*> inputs, const char* output) {
  std::string bytes;
  for (const char* input : inputs) bytes += nested(1, input);
  return nested(1, bytes + nested(2, output) + nested(3, output) + nested(4, type));
}

// A box filter from each channel to those of the same colour, negated for the second half of the hidden channels.
std::string weights(const char* name, int made, int given, int side) {
  std::string values;
  for (int index = 0; index < made * given * side * side; ++index) {
    const int from = index / (side * side) % given;
    const int to = index / (side * side * given);
    const float sign = std::max(from, to) < kChannels ? 1 : -1;
    const auto bits = std::bit_cast<uint32_t>(from % kChannels == to % kChannels ? sign / (side * side) : 0.0F);
    for (int shift = 0; shift < 32; shift += 8) values += static_cast<char>(bits >> shift);
  }
  const std::string shape = number(1, made) + number(1, given) + number(1, side) + number(1, side);
  return nested(5, shape + number(2, 1) + nested(8, name) + nested(9, values));
}

std::string image_tensor(uint64_t field, const std::string& name) {
  const std::string shape = nested(1, number(1, 1)) + nested(1, number(1, kChannels)) +
                            nested(1, nested(2, name + "_height")) + nested(1, nested(2, name + "_width"));
  return nested(field, nested(1, name) + nested(2, nested(1, number(1, 1) + nested(2, shape))));
}

std::string network() {
  const std::string graph = node("Conv", {"x", "split"}, "signs") + node("Relu", {"signs"}, "parts") +
                            node("Conv", {"parts", "join"}, "y") + nested(2, "trial") +
                            weights("split", kHidden, kChannels, 3) + weights("join", kChannels, kHidden, 1) +
                            image_tensor(11, "x") + image_tensor(12, "y");
  const std::string bindings = nested(1, "tensorpass") + nested(2, "inputs.x = {content = 'data'}");
  return number(1, 8) + nested(7, graph) + nested(8, number(2, 13)) + nested(14, bindings);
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
