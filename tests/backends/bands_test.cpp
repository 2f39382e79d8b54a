// Bands, run by the interpreter, give exactly the whole image's result at every band height and frame height.
#include "pass/bands.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "contract/support/networks.h"
#include "model/interpreter.h"
#include "pass/pass_model.h"

namespace {

using namespace tensorpass;

constexpr int64_t kWidth = 3;
constexpr int64_t kTallestFrame = 90;

Tensor image(int64_t height, int64_t width, float value) {
  return {.shape = {1, 4, height, width}, .floats = std::vector<float>(static_cast<size_t>(4 * height * width), value)};
}

// Copies rows [first, end) of `from` to `to`, `shift` rows further down.
void copy_rows(const Tensor& from, int64_t first, int64_t end, int64_t shift, Tensor& to) {
  const int64_t width = from.shape[3];
  for (int64_t channel = 0; channel < 4; ++channel) {
    for (int64_t index = first * width; index < std::min(end, from.shape[2]) * width; ++index) {
      to.floats.at(static_cast<size_t>((channel * to.shape[2] + shift) * width + index)) =
          from.floats.at(static_cast<size_t>(channel * from.shape[2] * width + index));
    }
  }
}

std::vector<int64_t> symbols_of(const Graph& graph, int64_t height) {
  return bind_symbols(graph, std::vector<std::vector<int64_t>>{{1, 4, height, kWidth}});
}

int64_t height_at(const Graph& graph, Symbols symbols) {
  return graph[graph.inputs[0].value].shape[2].evaluate(symbols);
}

Tensor run_in_bands(const Graph& graph, const Bands& bands, const Tensor& input, Tensor output) {
  std::vector<int64_t> symbols = symbols_of(graph, input.shape[2]);
  const Bands::Cover cover = bands.cover(symbols);
  const int64_t height = height_at(graph, symbols);
  for (int64_t index = 0; index < cover.count; ++index) {
    PortState in, out;
    bands.place(cover, index, {&in, 1}, {&out, 1});
    Tensor band = image(height, kWidth, NAN);
    copy_rows(input, in.origin_y, in.origin_y + height, -in.origin_y, band);
    copy_rows(interpret(graph, {&band, 1})[0], out.first_row, out.end_row, out.origin_y, output);
  }
  return output;
}

TEST(Bands, EqualTheWholeImage) {
  std::mt19937 random;
  for (const std::string& onnx : {networks::box(), networks::unet(), networks::upscaler(), networks::assorted()}) {
    const PassModel model(read_pass("test.onnx", {.contents = onnx}));
    const Graph& graph = model.graph();
    for (int64_t height = kTallestFrame - 3; height <= kTallestFrame; ++height) {
      Tensor input = image(height, kWidth, 0);
      for (float& value : input.floats) value = std::uniform_real_distribution<float>(0, 1)(random);
      const Tensor whole = interpret(graph, {&input, 1})[0];
      for (const int64_t limit : {36, 41, 50, 63, 86, 89}) {
        const Bands bands(graph, symbols_of(graph, kTallestFrame),
                          [&](Symbols band) { return height_at(graph, band) <= limit; });
        const Tensor banded = run_in_bands(graph, bands, input, image(whole.shape[2], whole.shape[3], NAN));
        EXPECT_TRUE(banded.floats == whole.floats) << height << " rows in bands of " << limit;
      }
    }
  }
}

TEST(Bands, OverlapNoMoreThanTheyMust) {
  const std::string onnx = networks::box();
  const PassModel model(read_pass("test.onnx", {.contents = onnx}));
  const Graph& graph = model.graph();
  std::vector<int64_t> symbols = symbols_of(graph, 100);
  const Bands bands(graph, symbols, [&](Symbols band) { return height_at(graph, band) <= 90; });
  EXPECT_EQ(bands.cover(symbols).count, 2);
  EXPECT_EQ(height_at(graph, symbols), 51);
}

}  // namespace
