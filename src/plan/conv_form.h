// One form for every convolution that runs on tensor cores.
//
// The output is a grid of sites, each a block of `phases` pixels. A phase of a site is a weighted sum of source pixels
// at fixed offsets from site * step. Strides, dilation, transposed convolution, pooling, pixel shuffle, and convolution
// of an upsampled tensor differ only in their phases, steps and offsets.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "model/graph.h"
#include "plan/storage.h"

namespace tensorpass::compiler {

struct Tap {
  int offset = 0;  // in the source
  int kernel = 0;  // in the weights; taps with one offset have their weights summed
};

struct ConvAxis {
  int step = 1;
  // Source position p is position p * scale + shift of the convolution's input.
  int scale = 1, shift = 0;
  std::vector<std::vector<Tap>> taps;  // by phase
};

// A run of the input's channels that comes from one stored tensor.
struct ConvSource {
  StorageId storage = 0;
  int first_plane = 0;         // in the storage
  std::vector<ValueId> views;  // the Pad, Slice and Upsample nodes on the way to the storage, outermost first
  int first_channel = 0;       // in the convolution's input
  int channels = 0;
  bool clamp = false;  // positions outside the input move to its edge, instead of reading zero
  std::array<ConvAxis, 2> axes;

  int planes() const { return plane_count(channels); }
};

// What the store does with the convolution's pixels: at most one of the two.
struct ConvSink {
  Pair pool{1, 1};
  op::DepthToSpace shuffle{.block = 1};
};

struct ConvForm {
  std::shared_ptr<const Tensor> weights;
  bool transposed = false;
  int groups = 1;

  ConvSink sink;
  bool packed = false;  // the shuffle's phases stay in the channels: see Storage::block
  Pair phases{1, 1};
  int channels = 0;  // of each phase
  Dim images;
  std::array<Dim, 2> extent;  // in phases, not sites
  std::vector<ConvSource> sources;

  int planes() const { return plane_count(channels); }
  Dim sites(int axis) const { return ceil_div(extent[axis], phases[axis]); }
  // True if phases differ in their output channels, not only in their taps.
  bool shuffles_phases() const { return sink.shuffle.block > 1 && !packed; }
  // The ky x kx weights between two channels, or null if there are none.
  const float* kernel(Pair phase, int channel, int input_channel) const;
  // The places in those weights that a phase applies to the source's pixel at `offset`.
  std::vector<int> taps_at(const ConvSource& source, Pair phase, Pair offset) const;
};

// `sources` come without their axes.
ConvForm make_conv_form(const Graph& graph, ValueId conv, std::vector<ConvSource> sources, const ConvSink& sink);

// The same convolution with `rows` sites, one above the other, as one site. This fills a matrix that the channels of
// one pixel would leave half empty.
ConvForm fold_rows(ConvForm form, int rows);

}  // namespace tensorpass::compiler
