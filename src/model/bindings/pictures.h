// Operations on values of [1, channels, height, width].
#pragma once

#include "model/bindings/fit.h"
#include "model/operations.h"

namespace tensorpass {

inline FrameExtent extent_of(Value image) { return {image.dim(2), image.dim(3)}; }
inline FrameExtent zoomed(const FrameExtent& extent, Zoom zoom) { return {zoom(extent[0]), zoom(extent[1])}; }
inline Value channels_of(Value image, int first, int count) { return slice_axis(image, 1, first, count); }

// Parts that were cut from one picture give it back, so that it passes between stages without a copy.
Value join_channels(const std::vector<Value>& parts);
// The channels at these indices, with each run of neighbours taken as one slice.
Value pick_channels(Value image, const std::vector<int>& indices);

// A picture that is shared between stages, as having the extent that this stage expects.
Value with_extent(Value picture, const FrameExtent& extent, const std::string& name);
// Bilinear. Without `scalings`, the image's edges land on the result's.
Value resample(Value image, const FrameExtent& extent, const std::optional<std::array<Scaling, 2>>& scalings = {});

}  // namespace tensorpass
