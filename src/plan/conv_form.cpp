// Derives the phases and taps of a convolution.
#include "plan/conv_form.h"

#include <algorithm>
#include <optional>

namespace tensorpass::compiler {
namespace {

struct Window {
  int size = 1, stride = 1, dilation = 1, pad = 0;
};

template <typename Convolution>
Window window_of(const Convolution& conv, const Tensor& weights, int axis) {
  return {static_cast<int>(weights.shape[2 + axis]), conv.strides[axis], conv.dilations[axis], conv.pads[axis]};
}

// `offset` gives where a phase's tap k reads, if anywhere.
template <typename Offset>
std::vector<std::vector<Tap>> make_taps(int phases, const Window& window, Offset offset) {
  std::vector<std::vector<Tap>> taps(phases);
  for (int phase = 0; phase < phases; ++phase) {
    for (int k = 0; k < window.size; ++k) {
      if (const std::optional<int> at = offset(phase, k * window.dilation - window.pad))
        taps[phase].push_back({*at, k});
    }
  }
  return taps;
}

ConvAxis neighbouring_phases(int phases, const Window& window) {
  return {.step = phases * window.stride,
          .taps = make_taps(phases, window, [&](int phase, int tap) { return phase * window.stride + tap; })};
}

ConvAxis shuffled_phases(int phases, const Window& window) {
  return {.step = window.stride, .taps = make_taps(phases, window, [](int, int tap) { return tap; })};
}

// Taps that fall in one block of an upsampled source read one pixel, so 3x3 taps become 2x2.
ConvAxis upsampled_phases(int phases, const Window& window, int border) {
  const auto block = [&](int phase, int tap) {
    return static_cast<int>(apply(ScalarOp::FloorDivide, int64_t{phase + tap - border}, int64_t{phases}));
  };
  return {.scale = phases, .shift = border, .taps = make_taps(phases, window, block)};
}

ConvAxis transposed_phases(const Window& window) {
  const auto source = [&](int phase, int tap) {
    return (phase - tap) % window.stride == 0 ? std::optional((phase - tap) / window.stride) : std::nullopt;
  };
  return {.taps = make_taps(window.stride, window, source)};
}

// A source that is constant over aligned blocks, which start `border` pixels in.
struct Blocks {
  Pair size, border{0, 0};
  bool padded = false;
};

// True if some tap falls outside the input of a convolution whose strides are 1.
bool has_own_padding(const Graph& graph, const Node& node) {
  const auto& conv = std::get<op::Conv>(node.op);
  const auto shrinks_by_reach = [&](int axis) {
    const Dim reach = (graph[node.inputs[1]].shape[2 + axis] - 1) * conv.dilations[axis];
    return node.shape[2 + axis] + reach == graph[node.inputs[0]].shape[2 + axis];
  };
  return conv.pads != Pair{0, 0} || !shrinks_by_reach(0) || !shrinks_by_reach(1);
}

std::optional<Blocks> upsampled_blocks(const Graph& graph, const Node& conv, const ConvSource& source) {
  Blocks blocks;
  auto view = source.views.begin();
  if (const auto* pad = view == source.views.end() ? nullptr : graph[*view].as<op::Pad>()) {
    if (has_own_padding(graph, conv) || pad->mode == PadMode::Wrap) return std::nullopt;
    for (int axis = 0; axis < 2; ++axis) {
      const auto before = pad->before[2 + axis].constant();
      const auto both = (graph[*view].shape[2 + axis] - graph[graph[*view].inputs[0]].shape[2 + axis]).constant();
      if (!before || !both) return std::nullopt;
      // A reflection of more than one pixel is no longer constant over blocks.
      if (pad->mode == PadMode::Reflect && std::max(*before, *both - *before) > 1) return std::nullopt;
      blocks.border[axis] = static_cast<int>(*before);
    }
    blocks.padded = true;
    ++view;
  }
  const auto* upsample = view == source.views.end() ? nullptr : graph[*view].as<op::Upsample>();
  if (upsample == nullptr || std::ranges::max(upsample->factors) > 4) return std::nullopt;
  blocks.size = upsample->factors;
  return blocks;
}

// The block size of the first upsampled source, if phases of that size are worth having.
Pair upsample_phases(const Graph& graph, const Node& conv, const std::vector<ConvSource>& sources) {
  if (std::get<op::Conv>(conv.op).strides != Pair{1, 1}) return {1, 1};
  for (const ConvSource& source : sources) {
    const std::optional<Blocks> blocks = upsampled_blocks(graph, conv, source);
    // The other sources' tiles grow with the block's area.
    if (blocks && (sources.size() == 1 || std::ranges::max(blocks->size) == 2)) return blocks->size;
  }
  return {1, 1};
}

void set_axes(ConvForm& form, const Graph& graph, const Node& node) {
  const auto& conv = std::get<op::Conv>(node.op);
  const int block = form.sink.shuffle.block;
  if (block > 1) {
    if (!form.packed) form.phases = {block, block};
  } else {
    form.phases = form.sink.pool != Pair{1, 1} ? form.sink.pool : upsample_phases(graph, node, form.sources);
  }
  for (ConvSource& source : form.sources) {
    const std::optional<Blocks> blocks = upsampled_blocks(graph, node, source);
    const bool upsampled = block == 1 && conv.strides == Pair{1, 1} && blocks && blocks->size == form.phases;
    source.clamp = upsampled && blocks->padded;
    for (int axis = 0; axis < 2; ++axis) {
      const Window window = window_of(conv, *form.weights, axis);
      const int phases = form.phases[axis];
      source.axes[axis] = upsampled   ? upsampled_phases(phases, window, blocks->border[axis])
                          : block > 1 ? shuffled_phases(phases, window)
                                      : neighbouring_phases(phases, window);
    }
  }
}

}  // namespace

const float* ConvForm::kernel(Pair phase, int channel, int input_channel) const {
  if (channel >= channels) return nullptr;
  int output = channel;
  if (const int block = sink.shuffle.block; block > 1) {
    const int area = block * block;
    const int shuffled = packed ? channel / area : channel;
    const int position = packed ? channel % area : phase[0] % block * block + phase[1] % block;
    output =
        sink.shuffle.crd ? shuffled * area + position : position * (packed ? channels / area : channels) + shuffled;
  }

  // Both kinds of weights are [major, minor within its group, ky, kx].
  const std::vector<int64_t>& shape = weights->shape;
  const int64_t major = transposed ? input_channel : output;
  const int64_t minor = transposed ? output : input_channel;
  const int64_t within_group = groups == 1 ? minor : minor - major / (shape[0] / groups) * shape[1];
  if (within_group < 0 || within_group >= shape[1]) return nullptr;
  return weights->floats.data() + (major * shape[1] + within_group) * shape[2] * shape[3];
}

std::vector<int> ConvForm::taps_at(const ConvSource& source, Pair phase, Pair offset) const {
  std::vector<int> places;
  for (const Tap& y : source.axes[0].taps[phase[0]]) {
    for (const Tap& x : source.axes[1].taps[phase[1]]) {
      if (Pair{y.offset, x.offset} == offset)
        places.push_back(y.kernel * static_cast<int>(weights->shape[3]) + x.kernel);
    }
  }
  return places;
}

ConvForm make_conv_form(const Graph& graph, ValueId conv, std::vector<ConvSource> sources, const ConvSink& sink) {
  const Node& node = graph[conv];
  const int block = sink.shuffle.block;
  const int shuffled_channels = channel_count(node.shape) / (block * block);
  ConvForm form{.weights = graph[node.inputs[1]].as<op::Constant>()->tensor,
                .sink = sink,
                .packed = block > 1 && shuffled_channels < kCellChannels,
                .images = node.shape[0],
                .sources = std::move(sources)};
  form.channels = form.packed ? channel_count(node.shape) : shuffled_channels;
  for (int axis = 0; axis < 2; ++axis) form.extent[axis] = node.shape[2 + axis] * (form.packed ? 1 : block);

  if (const auto* transposed = node.as<op::ConvTranspose>()) {
    form.transposed = true;
    form.groups = transposed->groups;
    form.phases = transposed->strides;
    for (ConvSource& source : form.sources) {
      for (int axis = 0; axis < 2; ++axis) {
        source.axes[axis] = transposed_phases(window_of(*transposed, *form.weights, axis));
      }
    }
  } else {
    form.groups = node.as<op::Conv>()->groups;
    set_axes(form, graph, node);
  }
  return form;
}

ConvForm fold_rows(ConvForm form, int rows) {
  for (ConvSource& source : form.sources) {
    ConvAxis& axis = source.axes[0];
    for (int phase = form.phases[0]; phase < form.phases[0] * rows; ++phase) {
      std::vector<Tap> taps = axis.taps[phase - form.phases[0]];
      for (Tap& tap : taps) tap.offset += axis.step;
      axis.taps.push_back(std::move(taps));
    }
    axis.step *= rows;
  }
  form.phases[0] *= rows;
  return form;
}

}  // namespace tensorpass::compiler
