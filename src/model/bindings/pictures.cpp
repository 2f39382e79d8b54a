// Slices, joins and resamples pictures with as few nodes as will do.
#include "model/bindings/pictures.h"

#include "base/error.h"
#include "model/resample.h"

namespace tensorpass {

Value join_channels(const std::vector<Value>& parts) {
  if (parts.size() == 1) return parts[0];
  const Value whole = parts[0].node().as<op::Slice>() != nullptr ? parts[0].input(0) : parts[0];
  Dim first = 0;
  for (const Value part : parts) {
    const bool is_within = whole.rank() == 4 && known_at_least(whole.dim(1), first + part.dim(1));
    if (!is_within || part != slice_axis(whole, 1, first, part.dim(1))) return concat(parts, 1);
    first = first + part.dim(1);
  }
  return slice_axis(whole, 1, 0, first);
}

Value with_extent(Value picture, const FrameExtent& extent, const std::string& name) {
  for (size_t axis = 0; axis < 2; ++axis) {
    picture.builder().require({extent_of(picture)[axis], extent[axis], false,
                               fmt::format("'{}' has {{0}} {}, and a stage that reads it needs {{1}}\n  if their sizes "
                                           "are meant to differ, set 'zoom' or 'resample'",
                                           escape_braces(name), axis == 0 ? "rows" : "columns")});
  }
  return slice(picture, Shape(4), {1, 1, 1, 1}, {1, picture.dim(1), extent[0], extent[1]});
}

Value pick_channels(Value image, const std::vector<int>& indices) {
  std::vector<Value> runs;
  for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
    while (end < indices.size() && indices[end] == indices[end - 1] + 1) ++end;
    runs.push_back(channels_of(image, indices[first], static_cast<int>(end - first)));
  }
  return join_channels(runs);
}

Value resample(Value image, const FrameExtent& extent, const std::optional<std::array<Scaling, 2>>& scalings) {
  std::vector<ResizeAxis> axes;
  for (size_t axis = 0; axis < 2; ++axis) {
    if (extent[axis] == extent_of(image)[axis]) continue;
    axes.push_back({.axis = static_cast<int>(axis) + 2, .extent = extent[axis]});
    if (scalings) {
      const Scaling& scaling = (*scalings)[axis];
      axes.back().scale = static_cast<float>(scaling.numerator) / static_cast<float>(scaling.denominator);
    }
  }
  return axes.empty() ? image : resize(image, axes, {});
}

}  // namespace tensorpass
