// Moves the last frame's picture along motion vectors, as IR nodes.
#pragma once

#include "model/bindings/tensors.h"

namespace tensorpass {

// How many units span an extent.
Value units_across(GraphBuilder& builder, MotionUnit unit, const Dim& extent);

// Where the frame lies within a picture, which may be padded.
struct FrameArea {
  int64_t border = 0;
  FrameExtent extent;
  Zoom zoom;  // the picture has exactly this many pixels for each of those, so its last may reach past the frame
};

// `picture` is [1, channels, height, width], and `motion` an image of the frame at any size. `jitter_change` is along y
// and x, as a fraction of the frame.
Value warp_picture(Value picture, const FrameArea& area, Value motion, const Warp& warp,
                   const std::array<Value, 2>& jitter_change);

}  // namespace tensorpass
