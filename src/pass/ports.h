// What the host has given a pass's ports for one frame.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/run.h"
#include "model/bindings.h"

namespace tensorpass {

inline constexpr size_t kMaxPortRank = 8;

struct PortBinding {
  bool bound = false;
  std::array<int64_t, kMaxPortRank> extents{};  // of an image, {1, 4, height, width}; of an output, its room
  size_t rank = 0;
  ImageBinding image;
  PortState state;
  void* host_data = nullptr;

  std::span<const int64_t> shape() const { return std::span(extents).first(rank); }
};

// In port order.
struct FrameBindings {
  std::span<const PortBinding> inputs, outputs;
  bool reset = false;
  std::array<float, 2> jitter{};  // x, then y
};

// Finds the symbols of one frame after another, and allocates only to fail.
class FrameSizes {
 public:
  // The first `input_count` of the graph's inputs are the host's.
  FrameSizes(const Graph& graph, size_t input_count);

  // False if the frame is empty. An unbound buffer must have a fixed shape. Fails with InvalidInput.
  bool solve(std::span<const PortBinding> inputs);
  const std::vector<int64_t>& symbols() const { return symbols_; }
  // As "'color' is 1920x1080". Thread-safe.
  std::string describe(Symbols symbols) const;

  std::vector<int64_t> output_shape(size_t index) const;
  // Fails with InvalidArgument if an output has too little room.
  void check_room(std::span<const PortBinding> outputs) const;

 private:
  const Graph& graph_;
  std::vector<std::vector<int64_t>> fixed_shapes_;  // kFreeExtent where not
  std::vector<std::span<const int64_t>> shapes_;
  std::vector<int64_t> symbols_;
};

// For a frame of this size, unchecked: of an input's open extents, the last is the width and the one before the height.
std::vector<int64_t> guess_symbols(const Graph& graph, int64_t width, int64_t height);

// kFreeExtent where an extent is not a constant.
std::vector<int64_t> fixed_extents(const Shape& shape);

}  // namespace tensorpass
