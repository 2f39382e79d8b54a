// Writes ONNX's protobuf fields by their numbers.
#include "contract/support/networks.h"

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace networks {
namespace {

using std::string;
using Integers = std::vector<int64_t>;

string varint(uint64_t value) {
  string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

string number(uint64_t field, int64_t value) { return varint(field << 3) + varint(static_cast<uint64_t>(value)); }
string text(uint64_t field, const string& bytes) { return varint(field << 3 | 2) + varint(bytes.size()) + bytes; }

string integer_attribute(const string& name, int64_t value) {
  return text(5, text(1, name) + number(3, value) + number(20, 2));
}
string text_attribute(const string& name, const string& value) {
  return text(5, text(1, name) + text(4, value) + number(20, 3));
}
string list_attribute(const string& name, const Integers& values) {
  string fields = text(1, name) + number(20, 7);
  for (const int64_t value : values) fields += number(8, value);
  return text(5, fields);
}

string float_value(const string& name, const string& dims) {
  return text(1, name) + text(2, text(1, number(1, 1) + text(2, dims)));
}

string image_value(const string& name, int channels, const string& height = "h", const string& width = "w") {
  return float_value(
      name, text(1, number(1, 1)) + text(1, number(1, channels)) + text(1, text(2, height)) + text(1, text(2, width)));
}

class Network {
 public:
  explicit Network(int channels = 4)
      : channels_(channels), graph_(text(2, "test") + text(11, image_value("in", channels))) {}

  void add_input(const string& value) { graph_ += text(11, value); }

  template <typename T>
  string constant(const Integers& shape, const std::vector<T>& values) {
    string name = "constant" + std::to_string(count_++);
    string fields = number(2, sizeof(T) == 4 ? 1 : 7) + text(8, name) +
                    text(9, string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)));
    for (const int64_t extent : shape) fields += number(1, extent);
    graph_ += text(5, fields);
    return name;
  }

  string node(const string& type, const std::vector<string>& inputs, const string& attributes = "",
              string output = "") {
    if (output.empty()) output = type + std::to_string(count_++);
    string fields;
    for (const string& input : inputs) fields += text(1, input);
    graph_ += text(1, fields + text(2, output) + text(3, output) + text(4, type) + attributes);
    return output;
  }

  string weights(int64_t first, int64_t second, int64_t size) {
    std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(second * size * size)));
    std::vector<float> values(static_cast<size_t>(first * second * size * size));
    for (float& value : values) value = normal(random_);
    return constant({first, second, size, size}, values);
  }

  string conv(const string& x, int64_t from, int64_t to) {
    return node("Conv", {x, weights(to, from, 3)}, list_attribute("pads", {1, 1, 1, 1}));
  }
  string box(const string& x, float weight) {
    std::vector<float> weights(size_t{4} * 4 * 9);
    for (size_t index = 0; index < weights.size(); ++index) weights[index] = index / 9 % 5 == 0 ? weight : 0;
    return node("Conv", {x, constant({4, 4, 3, 3}, weights)}, list_attribute("pads", {1, 1, 1, 1}));
  }
  string pool(const string& x) {
    return node("MaxPool", {x}, list_attribute("kernel_shape", {2, 2}) + list_attribute("strides", {2, 2}));
  }
  string doubled(const string& x, const string& attributes) {
    return node("Resize", {x, "", constant<float>({4}, {1, 1, 2, 2})}, attributes);
  }

  string finish(const string& result, const string& more_settings = "") {
    node("Identity", {result}, "", "out");
    const string settings = (channels_ == 4 ? "[inputs.in]\ncontent = 'data'\n" : "") + more_settings;
    return number(1, 8) + text(7, graph_ + text(12, image_value("out", channels_, "rows", "columns"))) +
           text(8, number(2, 17)) + text(14, text(1, "tensorpass") + text(2, settings));
  }

 private:
  int channels_;
  string graph_;
  int count_ = 0;
  std::mt19937 random_;
};

}  // namespace

string add_one() {
  Network net;
  return net.finish(net.node("Add", {"in", net.constant<float>({}, {1})}));
}

string box() {
  Network net;
  return net.finish(net.box("in", 1));
}

string accumulator(const string& warp) {
  Network net;
  net.add_input(image_value("last", 4));
  return net.finish(net.node("Add", {"in", net.box("last", 1.0F / 16)}),
                    "[inputs.last]\nhistory = 'out'\n" + (warp.empty() ? "" : "warp = " + warp));
}

string add_two_images() {
  Network net;
  net.add_input(image_value("other", 4));
  net.add_input(float_value("amount", ""));
  return net.finish(net.node("Add", {net.node("Add", {"in", "other"}), "amount"}),
                    "[inputs.other]\ncontent = 'data'\n[inputs.amount]\nparameter = 'amount'\nvalue = 2\n");
}

string unet() {
  Network net;
  const string nearest =
      text_attribute("coordinate_transformation_mode", "asymmetric") + text_attribute("nearest_mode", "floor");
  const auto join = [&](const string& small, const string& large) {
    return net.node("Concat", {net.doubled(small, nearest), large}, integer_attribute("axis", 1));
  };
  const string half = net.pool(net.node("Relu", {net.conv("in", 4, 8)}));
  const string quarter = net.pool(net.node("Relu", {net.conv(half, 8, 8)}));
  const string up = net.node("Relu", {net.conv(join(quarter, half), 16, 8)});
  return net.finish(net.conv(join(up, "in"), 12, 4));
}

string upscaler() {
  Network net(3);
  const string features = net.conv(net.node("Relu", {net.conv("in", 3, 16)}), 16, 12);
  return net.finish(
      net.node("DepthToSpace", {features}, integer_attribute("blocksize", 2) + text_attribute("mode", "CRD")));
}

string assorted() {
  Network net;
  const string padded =
      net.node("Pad", {"in", net.constant({8}, Integers{0, 0, 2, 2, 0, 0, 2, 2})}, text_attribute("mode", "reflect"));
  const string small = net.node("Conv", {padded, net.weights(8, 4, 5)}, list_attribute("strides", {2, 2}));
  const string wide = net.node("Conv", {small, net.weights(8, 8, 3)},
                               list_attribute("dilations", {2, 2}) + list_attribute("pads", {2, 2, 2, 2}));
  const string large = net.node("ConvTranspose", {wide, net.weights(8, 4, 4)},
                                list_attribute("strides", {2, 2}) + list_attribute("pads", {1, 1, 1, 1}));
  return net.finish(net.doubled(large, text_attribute("mode", "cubic")));
}

string wide(int channels) {
  Network net;
  return net.finish(net.conv(net.node("Relu", {net.conv("in", 4, channels)}), channels, 4));
}

string enlarger() {
  Network net;
  return net.finish(net.node("Resize", {"in", "", net.constant<float>({4}, {1, 1, 64, 64})}));
}

string global_mean() {
  Network net;
  const string features = net.conv("in", 4, 4);
  return net.finish(net.node("Sub", {features, net.node("GlobalAveragePool", {features})}));
}

string look_up() {
  Network net;
  return net.finish(
      net.node("Gather", {net.constant<float>({2}, {10, 11}), net.node("Cast", {"in"}, integer_attribute("to", 7))}));
}

string unknown_operator() {
  Network net;
  return net.finish(net.node("Frobnicate", {"in"}));
}

}  // namespace networks
