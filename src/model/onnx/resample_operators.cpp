// Lowers resizing and sampling by a grid.
#include <algorithm>
#include <cmath>

#include "model/onnx/call.h"
#include "model/resample.h"

namespace tensorpass::onnx {
namespace {

// Also takes the names of older opsets.
Filter filter_of(const Call& call, Filter otherwise) {
  if (call.attribute("mode") == nullptr) return otherwise;
  constexpr std::array kFilters{Filter::Nearest, Filter::Linear, Filter::Linear, Filter::Cubic, Filter::Cubic};
  return kFilters[call.choice("mode", {"nearest", "linear", "bilinear", "cubic", "bicubic"})];
}

ResizeAxis scaled_axis(Value x, int axis, float scale) {
  const auto ratio = to_ratio(scale);
  if (!ratio || !(scale > 0)) fail(ErrorCode::InvalidInput, "a scale cannot be {}", scale);
  return {axis, floor_div(x.dim(axis) * ratio->numerator, ratio->denominator), scale};
}

void check_count(size_t count, const std::vector<int>& axes) {
  if (count != axes.size()) fail(ErrorCode::InvalidInput, "it has {} scales or sizes for {} axes", count, axes.size());
}

std::vector<ResizeAxis> axes_by_scales(Value x, const std::vector<int>& axes, const std::vector<float>& scales) {
  check_count(scales.size(), axes);
  std::vector<ResizeAxis> resized;
  resized.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back(scaled_axis(x, axes[i], scales[i]));
  return resized;
}

// Exporters also compute scales as one extent over another.
std::vector<ResizeAxis> axes_by_scale_input(const Call& call, const std::vector<int>& axes, size_t index) {
  const auto ratios = call.input(index).tensor() == nullptr ? call.builder().symbolic(call.input(index)) : std::nullopt;
  if (!ratios) return axes_by_scales(call.input(), axes, call.constant_reals(index));
  check_count(ratios->size(), axes);
  std::vector<ResizeAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Ratio& ratio = (*ratios)[i];
    resized.push_back({axes[i], floor_div(call.input().dim(axes[i]) * ratio.numerator, ratio.denominator)});
  }
  return resized;
}

std::vector<ResizeAxis> axes_by_sizes(const Call& call, const std::vector<int>& axes) {
  const std::vector<Dim> sizes = call.extents(3);
  check_count(sizes.size(), axes);
  std::vector<ResizeAxis> resized;
  resized.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back({axes[i], sizes[i]});
  const size_t policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || axes.empty()) return resized;
  std::vector<double> extents;
  std::vector<double> scales;
  for (const ResizeAxis& axis : resized) {
    const auto both = constant_shape({call.input().dim(axis.axis), axis.extent});
    if (!both) fail(ErrorCode::Unsupported, "it keeps the aspect ratio of an input whose size is not fixed");
    extents.push_back(small_integer((*both)[0], 1, "input's extent"));
    scales.push_back(small_integer((*both)[1], 1, "size") / extents.back());
  }
  const double scale = policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales);
  for (size_t i = 0; i < axes.size(); ++i)
    resized[i] = {axes[i], std::llround(scale * extents[i]), static_cast<float>(scale)};
  return resized;
}

void give_resized(Call& call, const std::vector<ResizeAxis>& axes, const ResizeOptions& options) {
  const Value x = call.input();
  if (x.type() != Type::Float && options.filter != Filter::Nearest)
    fail(ErrorCode::Unsupported, "it interpolates integers");
  call.give(resize(x, axes, options));
}

void lower_upsample(Call& call) {
  const std::vector<int> all = axes_from(0, call.input().rank());
  const Attribute* scales = call.attribute("scales");
  const auto axes =
      scales != nullptr ? axes_by_scales(call.input(), all, scales->reals) : axes_by_scale_input(call, all, 1);
  const bool shrinks = std::ranges::any_of(axes, [](const ResizeAxis& axis) { return axis.scale.value_or(1) < 1; });
  give_resized(call, axes,
               {filter_of(call, Filter::Nearest), Coordinates::Asymmetric, shrinks ? Rounding::Up : Rounding::Down});
}

ResizeOptions resize_options(const Call& call) {
  const size_t coordinates = call.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const size_t rounding = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return {.filter = filter_of(call, Filter::Nearest),
          .coordinates = static_cast<Coordinates>(coordinates),
          .rounding = static_cast<Rounding>(rounding),
          .cubic_a = call.real("cubic_coeff_a", -0.75F),
          .exclude_outside = call.flag("exclude_outside"),
          .antialias = call.flag("antialias"),
          .outside_value = call.real("extrapolation_value", 0)};
}

void lower_resize(Call& call) {
  if (call.opset() < 11) return lower_upsample(call);
  const ResizeOptions options = resize_options(call);
  const int rank = call.input().rank();
  const std::vector<int> named =
      call.attribute("axes") != nullptr ? normalize_axes(call.integers("axes"), rank) : axes_from(0, rank);
  const bool by_sizes = call.has_input(3) && element_count(call.input(3).shape()) != 0;
  std::vector<ResizeAxis> axes = by_sizes ? axes_by_sizes(call, named) : axes_by_scale_input(call, named, 2);
  if (options.coordinates == Coordinates::Crop) {
    const std::vector<float> region = call.constant_reals(1);
    if (region.size() != 2 * axes.size())
      fail(ErrorCode::InvalidInput, "its region does not have two ends for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = region[i];
      axes[i].crop_end = region[axes.size() + i];
    }
  }
  give_resized(call, axes, options);
}

void lower_grid_sample(Call& call) {
  const auto padding = static_cast<GridPadding>(call.choice("padding_mode", {"zeros", "border", "reflection"}));
  if (call.input().type() != Type::Float) fail(ErrorCode::Unsupported, "it samples integers");
  call.give(
      grid_sample(call.input(0), call.input(1), filter_of(call, Filter::Linear), padding, call.flag("align_corners")));
}

void lower_affine_grid(Call& call) {
  const Value theta = call.input(0);
  Shape shape = call.extents(1);
  if (shape.size() != 4 && shape.size() != 5) fail(ErrorCode::InvalidInput, "its size has {} axes", shape.size());
  const int axes = static_cast<int>(shape.size()) - 2;
  Shape column_shape(shape.size(), 1);
  column_shape.front() = theta.dim(0);
  column_shape.back() = axes;
  call.builder().require_equal(theta.dim(2), axes + 1, "has a matrix of {0} columns and needs {1}");
  const auto column = [&](int index) { return reshape(slice_axis(theta, 2, index, 1), column_shape); };
  Value grid = column(axes);
  for (int i = 0; i < axes; ++i) {
    const Dim& extent = shape[shape.size() - 1 - static_cast<size_t>(i)];
    const Value twice = convert(call.builder().iota(extent, axes - i, axes + 2), Type::Float) * 2;
    grid = grid + column(i) * ((call.flag("align_corners") ? twice / max(extent - 1, 1) : (twice + 1) / extent) - 1);
  }
  call.give(grid);
}

constexpr auto kResampleOperators = std::to_array<Operator>({
    {"AffineGrid", "align_corners", lower_affine_grid},
    {"GridSample", "align_corners mode padding_mode", lower_grid_sample},
    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     lower_resize},
    {"Upsample", "mode scales", lower_upsample},
});

}  // namespace

std::span<const Operator> resample_operators() { return kResampleOperators; }

}  // namespace tensorpass::onnx
