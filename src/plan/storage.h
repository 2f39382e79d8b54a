// How a value lies in the arena.
#pragma once

#include "model/graph.h"

namespace tensorpass::compiler {

// A cell is 16 bytes: one pixel's fp16 values in 8 neighbouring channels. A plane is an image of cells.
inline constexpr int kCellChannels = 8;
inline constexpr int kCellBytes = 16;

constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }
constexpr int plane_count(int channels) { return divide_up(channels, kCellChannels); }

// Of an NCHW value whose channel count is constant.
inline int channel_count(const Shape& shape) { return static_cast<int>(shape[1].constant().value_or(0)); }

enum class Layout : uint8_t {
  Dense,   // row-major, with 32-bit elements
  Planes,  // [image][plane][row][column] cells; the channels past the last hold zero
};

using StorageId = int;

struct Storage {
  Layout layout = Layout::Dense;
  Shape shape;
  // A row of a plane holds its columns in this many runs, by column % runs. A convolution that makes each of those
  // phases with different weights then writes whole cache lines.
  int column_runs = 1;
  // Above 1, each block x block square of pixels is one pixel of the planes, in channel c * block^2 + phase. A pixel
  // shuffle down to a few channels would otherwise leave most of each cell empty.
  int block = 1;

  int planes() const { return plane_count(channel_count(shape) * block * block); }
  // Runs start on 128-byte lines.
  Dim run_cells() const { return ceil_div(shape[3], int64_t{block} * column_runs * 8) * 8; }
  Dim row_cells() const { return run_cells() * column_runs; }
  Dim plane_cells() const { return row_cells() * ceil_div(shape[2], block); }
  Dim cells() const { return shape[0] * planes() * plane_cells(); }
  Dim bytes() const { return layout == Layout::Dense ? element_count(shape) * 4 : cells() * kCellBytes; }
};

}  // namespace tensorpass::compiler
