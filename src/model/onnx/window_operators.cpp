// Lowers convolution and pooling.
#include <limits>

#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

// How a window slides along one axis.
struct Window {
  int size = 1, stride = 1, dilation = 1;
  Dim before, after;

  int reach() const { return (size - 1) * dilation + 1; }
};
using Windows = std::vector<Window>;

AutoPad auto_pad(const Call& call) {
  return static_cast<AutoPad>(call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

std::vector<int> per_axis(const Call& call, std::string_view name, size_t count, int otherwise) {
  std::vector<int> values;
  for (const int64_t value : call.integers(name, Integers(count, otherwise)))
    values.push_back(small_integer(value, otherwise, name));
  if (values.size() != count) fail(ErrorCode::InvalidInput, "it has {} {} and needs {}", values.size(), name, count);
  return values;
}

// With the explicit pads only.
Windows given_windows(const Call& call, const Shape& sizes, int rank) {
  const size_t count = sizes.size();
  if (count == 0 || std::ssize(sizes) + 2 != rank) {
    fail(ErrorCode::InvalidInput, "its window has {} axes and its input {}", count, rank);
  }
  const std::vector<int> strides = per_axis(call, "strides", count, 1);
  const std::vector<int> dilations = per_axis(call, "dilations", count, 1);
  const auto pads =
      auto_pad(call) == AutoPad::NotSet ? per_axis(call, "pads", 2 * count, 0) : std::vector<int>(2 * count);
  Windows windows;
  for (size_t i = 0; i < count; ++i) {
    const int size = small_integer(sizes[i].constant().value_or(0), 1, "window");
    windows.push_back({size, strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return windows;
}

Windows sliding_windows(const Call& call, const Shape& sizes) {
  Windows windows = given_windows(call, sizes, call.input().rank());
  const AutoPad mode = auto_pad(call);
  if (mode != AutoPad::SameUpper && mode != AutoPad::SameLower) return windows;
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    const Dim& extent = call.input().shape()[2 + i];
    const Dim total = max((ceil_div(extent, window.stride) - 1) * window.stride + window.reach() - extent, 0);
    window.before = mode == AutoPad::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
    // More than is needed, perhaps, but constant where it can be, and too little for one more window.
    window.after = Dim(window.reach() - 1) - window.before;
  }
  return windows;
}

Value pad_for(Value x, const Windows& windows, float value) {
  std::vector<Dim> before(2);
  std::vector<Dim> after(2);
  for (const Window& window : windows) {
    before.push_back(window.before);
    after.push_back(window.after);
  }
  return pad(x, PadMode::Constant, before, after, value);
}

Shape filter_sizes(Value weights) {
  if (weights.rank() < 3) fail(ErrorCode::InvalidInput, "its weights have only {} axes", weights.rank());
  return {weights.shape().begin() + 2, weights.shape().end()};
}

// A line is an image of one row.
Value as_image(Value x) { return x.rank() == 3 ? reshape(x, {x.dim(0), x.dim(1), 1, x.dim(2)}) : x; }
Value as_given(Value image, int rank) {
  return rank == 3 ? reshape(image, {image.dim(0), image.dim(1), image.dim(3)}) : image;
}

template <typename Convolution>
Convolution image_convolution(const Windows& windows, int groups) {
  Convolution result{.groups = groups};
  for (size_t i = 0; i < 2; ++i) {
    result.strides[i] = windows[i].stride;
    result.dilations[i] = windows[i].dilation;
    result.pads[i] = static_cast<int>(windows[i].before.constant().value_or(0));
  }
  return result;
}

Value convolve_image(Value x, Value weights, Windows windows, int groups) {
  if (windows.size() == 1) windows.insert(windows.begin(), Window{});
  Value image = as_image(x);
  if (!windows[0].before.constant() || !windows[1].before.constant()) {
    image = pad_for(image, windows, 0);
    for (Window& window : windows) window.before = window.after = 0;
  }
  const Pair end_pads{static_cast<int>(windows[0].after.evaluate({})), static_cast<int>(windows[1].after.evaluate({}))};
  return as_given(conv(image, as_image(weights), image_convolution<op::Conv>(windows, groups), end_pads), x.rank());
}

// For any number of axes, and for weights that are computed: a product of the weights with the gathered windows.
Value convolve_by_matmul(Value x, Value weights, const Windows& windows, int groups) {
  GraphBuilder& builder = x.builder();
  const Value padded = pad_for(x, windows, 0);
  const int axes = static_cast<int>(windows.size());
  const int rank = 2 + 2 * axes;
  std::vector<Value> indices{builder.iota(x.dim(0), 0, rank), builder.iota(x.dim(1), 1, rank)};
  Shape pixels;
  for (int i = 0; i < axes; ++i) {
    const Window& window = windows[static_cast<size_t>(i)];
    builder.require_at_least(padded.dim(2 + i), window.reach(), "has {0} elements along an axis and needs {1}");
    pixels.push_back(floor_div(padded.dim(2 + i) - window.reach(), window.stride) + 1);
    indices.push_back(builder.iota(window.size, 2 + i, rank) * window.dilation +
                      builder.iota(pixels.back(), 2 + axes + i, rank) * window.stride);
  }
  const Dim depth = element_count({weights.shape().begin() + 1, weights.shape().end()});
  const Value columns = reshape(gather(padded, indices), {x.dim(0), groups, depth, element_count(pixels)});
  pixels.insert(pixels.begin(), {x.dim(0), weights.dim(0)});
  return reshape(matmul(reshape(weights, {groups, floor_div(weights.dim(0), groups), depth}), columns), pixels);
}

void give_with_bias(Call& call, Value result) {
  call.give(call.has_input(2) ? result + along_axis(call.input(2), 1, result.rank()) : result);
}

int group_count(const Call& call) { return small_integer(call.integer("group", 1), 1, "number of groups"); }

// Gives an input whose channel count was left open the count that its weights call for.
Value with_channels(Value x, const Dim& channels) {
  x.builder().require_equal(x.dim(1), channels, "has {0} channels and weights for {1}");
  return slice_axis(x, 1, 0, channels);
}

void lower_conv(Call& call) {
  const Value weights = call.input(1);
  const Windows windows = sliding_windows(call, filter_sizes(weights));
  const int groups = group_count(call);
  const Value x = with_channels(call.input(0), weights.dim(1) * groups);
  const bool is_image = windows.size() <= 2 && weights.tensor() != nullptr;
  give_with_bias(
      call, is_image ? convolve_image(x, weights, windows, groups) : convolve_by_matmul(x, weights, windows, groups));
}

// The output's extent along one axis. Sets the window's leading pad where the attributes only imply it.
Dim transposed_extent(const Call& call, Window& window, size_t index, size_t count) {
  const Dim& extent = call.input().shape()[2 + index];
  const Dim full = (extent - 1) * window.stride + window.reach() + per_axis(call, "output_padding", count, 0)[index];
  const Integers asked = call.integers("output_shape");
  const AutoPad mode = auto_pad(call);
  if (asked.empty() && (mode == AutoPad::NotSet || mode == AutoPad::Valid)) return full - window.before - window.after;
  if (!asked.empty() && asked.size() < count) fail(ErrorCode::InvalidInput, "its output_shape is too short");
  const Dim wanted = asked.empty() ? extent * window.stride : asked[asked.size() - count + index];
  const auto total = max(full - wanted, 0).constant();
  if (!total) fail(ErrorCode::Unsupported, "its output_shape is fixed and its input's is not\n  export it with pads");
  window.before = small_integer(mode == AutoPad::SameUpper ? *total / 2 : *total - *total / 2, 0, "padding");
  return wanted;
}

void lower_conv_transpose(Call& call) {
  const Value x = with_channels(call.input(0), call.input(1).dim(0));
  Windows windows = given_windows(call, filter_sizes(call.input(1)), x.rank());
  if (windows.size() > 2) fail(ErrorCode::Unsupported, "it has more than two spatial axes");
  Shape extents;
  for (size_t i = 0; i < windows.size(); ++i) extents.push_back(transposed_extent(call, windows[i], i, windows.size()));
  if (windows.size() == 1) {
    windows.insert(windows.begin(), Window{});
    extents.insert(extents.begin(), 1);
  }
  const auto convolution = image_convolution<op::ConvTranspose>(windows, group_count(call));
  give_with_bias(
      call,
      as_given(conv_transpose(as_image(x), as_image(call.input(1)), convolution, extents[0], extents[1]), x.rank()));
}

// A transposed convolution in which each channel has one tap, its own.
void lower_col2im(Call& call) {
  constexpr int64_t kMaxWeights = 1 << 24;
  const Value x = call.input();
  const Shape image = call.extents(1);
  if (image.size() != 2) fail(ErrorCode::Unsupported, "it does not have two spatial axes");
  const Windows windows = given_windows(call, call.extents(2), 4);
  const int taps = windows[0].size * windows[1].size;
  if (!x.dim(1).constant() || !known_at_least(kMaxWeights, x.dim(1) * taps))
    fail(ErrorCode::Unsupported, "its blocks are too large");
  const int64_t channels = x.dim(1).evaluate({});
  Shape blocks{x.dim(0), channels};
  for (size_t i = 0; i < 2; ++i) {
    const Window& window = windows[i];
    blocks.push_back(floor_div(image[i] + window.before + window.after - window.reach(), window.stride) + 1);
  }
  Tensor weights{Type::Float, {channels, 1, windows[0].size, windows[1].size}, {}, {}};
  weights.floats.resize(static_cast<size_t>(channels * taps));
  for (int64_t i = 0; i < channels; ++i) weights.floats[static_cast<size_t>(i * taps + i % taps)] = 1;
  const auto convolution = image_convolution<op::ConvTranspose>(windows, static_cast<int>(channels / taps));
  call.give(
      conv_transpose(reshape(x, blocks), call.builder().constant(std::move(weights)), convolution, image[0], image[1]));
}

Windows pool_windows(const Call& call) {
  const Integers sizes = call.integers("kernel_shape");
  return sliding_windows(call, {sizes.begin(), sizes.end()});
}

Value pool_windows_of(const Call& call, Value x, Reduction reduction) {
  Windows windows = pool_windows(call);
  for (Window& window : windows) {
    // Rounding up admits one more window, unless that would start in the padding.
    if (call.flag("ceil_mode") && auto_pad(call) == AutoPad::NotSet)
      window.after = min(window.after + (window.stride - 1), window.reach() - 1);
  }
  x = pad_for(x, windows, reduction == Reduction::Max ? -std::numeric_limits<float>::infinity() : 0);
  if (windows.size() == 2 && x.dim(1).constant()) {
    const Window& down = windows[0];
    const Window& across = windows[1];
    return pool(x,
                {reduction, {down.size, across.size}, {down.stride, across.stride}, {down.dilation, across.dilation}});
  }
  for (size_t i = 0; i < windows.size(); ++i) {
    Shape shape = x.shape();
    const auto axis = shape.begin() + 2 + static_cast<ptrdiff_t>(i);
    const Value lines =
        reshape(x, {element_count({shape.begin(), axis}), 1, *axis, element_count({axis + 1, shape.end()})});
    const Value pooled =
        pool(lines, {reduction, {windows[i].size, 1}, {windows[i].stride, 1}, {windows[i].dilation, 1}});
    *axis = pooled.dim(2);
    x = reshape(pooled, shape);
  }
  return x;
}

void lower_max_pool(Call& call) {
  call.give(convert(pool_windows_of(call, convert(call.input(), Type::Float), Reduction::Max), call.input().type()));
}

// How many taps of each window along an axis count towards its average.
Value taps_counted(const Call& call, const Window& window, Value sums, int axis) {
  GraphBuilder& builder = call.builder();
  const bool with_pads = call.flag("count_include_pad");
  const bool unpadded = window.before == 0 && window.after == 0;
  if ((with_pads || unpadded) && !call.flag("ceil_mode")) return builder.extent(window.size);
  const Value start = builder.iota(sums.dim(axis), axis, sums.rank()) * window.stride - window.before;
  const auto taps_before = [&](const Dim& position) {
    return clamp((-start + (position + (window.dilation - 1))) / window.dilation, 0, window.size);
  };
  const Dim& extent = call.input().dim(axis);
  return with_pads ? taps_before(extent + window.after) : taps_before(extent) - taps_before(0);
}

void lower_average_pool(Call& call) {
  const Value sums = pool_windows_of(call, call.input(), Reduction::Sum);
  Value count = call.builder().extent(1);
  int axis = 2;
  for (const Window& window : pool_windows(call)) count = count * taps_counted(call, window, sums, axis++);
  call.give(sums * (1 / convert(maximum(count, 1), Type::Float)));
}

void lower_lp_pool(Call& call) {
  const auto p = static_cast<double>(call.integer("p", 2));
  call.give(power(pool_windows_of(call, power(unary(ScalarOp::Abs, call.input()), p), Reduction::Sum), 1 / p));
}

constexpr auto kWindowOperators = std::to_array<Operator>({
    {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", lower_average_pool},
    {"Col2Im", "dilations pads strides", lower_col2im},
    {"Conv", "auto_pad dilations group kernel_shape pads strides", lower_conv},
    {"ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     lower_conv_transpose},
    {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides", lower_lp_pool},
    {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", lower_max_pool},
});

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace tensorpass::onnx
