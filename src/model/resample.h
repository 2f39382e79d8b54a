// Resampling, composed of gathers and coordinate arithmetic. The options are those of ONNX's Resize and GridSample.
#pragma once

#include <optional>

#include "model/builder.h"

namespace tensorpass {

enum class Filter : uint8_t { Nearest, Linear, Cubic };
enum class Coordinates : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixel,
  Crop
};
enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up };

struct ResizeOptions {
  Filter filter = Filter::Linear;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;  // for Nearest
  float cubic_a = -0.75F;
  bool exclude_outside = false;  // taps outside have no weight; otherwise they read the edge
  bool antialias = false;        // widens the filter when shrinking; the scale must then be constant
  float outside_value = 0;       // for Crop
};

struct ResizeAxis {
  int axis = 0;
  Dim extent;
  std::optional<float> scale;          // if the coordinates follow this, and not the ratio of the extents
  float crop_start = 0, crop_end = 1;  // for Crop, as fractions of the axis
};

Value resize(Value x, const std::vector<ResizeAxis>& axes, const ResizeOptions& options);

enum class GridPadding : uint8_t { Zeros, Border, Reflection };

// x is [n, c, ...] and grid [n, ..., spatial rank], holding (x, y, ...) in -1..1.
Value grid_sample(Value x, Value grid, Filter filter, GridPadding padding, bool align_corners);

}  // namespace tensorpass
