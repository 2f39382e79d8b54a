// Lowers bindings to IR nodes on either side of the network.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "model/bindings/color.h"
#include "model/bindings/fit.h"
#include "model/operations.h"
#include "model/resample.h"

namespace tensorpass {
namespace {

constexpr std::string_view kChannelLetters = "rgba";
constexpr int kAlpha = 3;

// Names the nodes made while it lives, and says whether they may be stored as fp16.
class NodeScope {
 public:
  NodeScope(GraphBuilder& builder, std::string name, bool fp32 = false)
      : builder_(builder), outer_name_(builder.name()), outer_fp32_(builder.fp32()) {
    builder.set_name(std::move(name));
    builder.set_fp32(fp32);
  }
  NodeScope(const NodeScope&) = delete;
  NodeScope& operator=(const NodeScope&) = delete;
  ~NodeScope() {
    builder_.set_name(std::move(outer_name_));
    builder_.set_fp32(outer_fp32_);
  }

 private:
  GraphBuilder& builder_;
  std::string outer_name_;
  bool outer_fp32_;
};

FrameExtent extent_of(Value image) { return {image.dim(2), image.dim(3)}; }
Value channels_of(Value image, int first, int count) { return slice_axis(image, 1, first, count); }
Value join_channels(const std::vector<Value>& parts) { return parts.size() == 1 ? parts[0] : concat(parts, 1); }

// The channels at these indices, with each run of neighbours taken as one slice.
Value pick_channels(Value image, const std::vector<int>& indices) {
  std::vector<Value> runs;
  for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
    while (end < indices.size() && indices[end] == indices[end - 1] + 1) ++end;
    runs.push_back(channels_of(image, indices[first], static_cast<int>(end - first)));
  }
  return join_channels(runs);
}

// Where each of the letters stands in `within`.
std::vector<int> positions(std::string_view letters, std::string_view within) {
  std::vector<int> found;
  for (const char letter : letters) found.push_back(static_cast<int>(within.find(letter)));
  return found;
}

bool all_equal(const std::vector<float>& values, float value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

// Bilinear. Without `scalings`, the image's edges land on the result's.
Value resample(Value image, const FrameExtent& extent, const std::optional<std::array<Scaling, 2>>& scalings = {}) {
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

Value linear_depth(Value stored, const DepthLinearization& depth) {
  const double inverse_far = depth.far_plane ? 1.0 / *depth.far_plane : 0.0;
  const Value nearness = depth.range == DepthRange::Reversed ? stored : 1.0 - stored;
  return 1.0 / maximum(nearness * (1.0 / depth.near_plane - inverse_far) + inverse_far, 1.0 / depth.limit);
}

// How many units span an extent.
Value units_across(GraphBuilder& builder, MotionUnit unit, const Dim& extent) {
  if (unit == MotionUnit::Pixels) return convert(builder.extent(extent), Type::Float);
  return builder.scalar(unit == MotionUnit::Uv ? 1 : 2);
}

// The nodes of one pass's bindings, added to one graph.
class Lowering {
 public:
  Lowering(const Model& model, const Bindings& bindings, const NetworkFit& fit)
      : model_(model), bindings_(bindings), fit_(fit) {
    choose_extents();
    for (const InputBinding& binding : bindings.inputs) {
      const TensorSignature& tensor = model.inputs[tensors_.size()];
      const NodeScope scope(builder_, "binding of " + binding.tensor);
      tensors_.push_back(binding.kind == PortKind::Image ? read_images(tensor, binding)
                                                         : add_tensor_port(builder_, tensor, binding));
    }
  }

  GraphBuilder& builder() { return builder_; }
  // One for each of the network's inputs.
  const std::vector<Value>& tensors() const { return tensors_; }

  // Gives one value for each of Bindings::outputs.
  std::vector<Value> add_network() {
    try {
      return tensorpass::add_network(builder_, model_, tensors_, bindings_.outputs);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidInput) throw;
      fail(error.code(), "{}{}", error.what(), padding_advice(model_, bindings_));
    }
  }

  Graph finish(std::span<const Value> results) {
    for (size_t index = 0; index < results.size(); ++index) {
      const OutputBinding& binding = bindings_.outputs[index];
      const NodeScope scope(builder_, "binding of " + binding.tensor);
      const bool is_image = binding.kind == PortKind::Image;
      builder_.output(binding.port, binding.kind, is_image ? write_image(results[index], index) : results[index]);
    }
    return builder_.finish();
  }

 private:
  struct Image {
    Value pixels;
    const ImageSource* source = nullptr;  // the first that reads it
  };

  void choose_extents() {
    if (std::ranges::count(bindings_.inputs, PortKind::Image, &InputBinding::kind) == 0) return;
    const auto& size = bindings_.framing.size;
    for (size_t axis = 0; axis < 2; ++axis) {
      const bool fixed = fit_.only_extent && !size;
      frame_[axis] =
          fixed ? (*fit_.only_extent)[axis] - 2 * fit_.border : builder_.symbol(axis == 0 ? "height" : "width");
      inner_[axis] = size ? (*size)[axis] : frame_[axis];
      padded_[axis] = fit_.padded(inner_[axis]);
      if (inner_[axis].constant().value_or(1) < 1)
        fail(ErrorCode::InvalidInput, "the border leaves no room for an image");
    }
  }

  Value image_port(const ImageSource& source, int zoom) {
    const auto [entry, is_new] = images_.try_emplace(source.image);
    if (is_new) {
      const Dim height = source.resample ? builder_.symbol(source.image + ".height") : frame_[0] * zoom;
      const Dim width = source.resample ? builder_.symbol(source.image + ".width") : frame_[1] * zoom;
      entry->second = {builder_.input(source.image, PortKind::Image, {1, 4, height, width}), &source};
    }
    return entry->second.pixels;
  }

  // Nothing if it is 1.
  std::optional<Value> exposure_of(const ImageSource& source) {
    if (source.exposure) return *source.exposure == 1 ? std::nullopt : std::optional(builder_.scalar(*source.exposure));
    const NodeScope scope(builder_, "exposure of " + source.image, true);
    return auto_exposure(channels_of(images_.at(source.image).pixels, 0, 3));
  }

  Value to_code_values(Value light, const ImageSource& source, Transfer transfer) {
    const std::optional<Value> exposure = exposure_of(source);
    return apply_transfer(exposure ? light * *exposure : light, transfer);
  }

  Value convert_motion(Value vectors, const ImageSource& source, int zoom) {
    const FrameExtent given = extent_of(images_.at(source.image).pixels);
    std::vector<Value> parts;
    for (const char letter : source.encoding.channels) {
      const size_t axis = letter == 'r' ? 1 : 0;
      Value factor = units_across(builder_, MotionUnit::Pixels, inner_[axis] * zoom) /
                     units_across(builder_, source.motion->image, given[axis]);
      if (source.motion->tensor != MotionUnit::Pixels) {
        factor = factor * units_across(builder_, source.motion->tensor, 1) / (padded_[axis] * zoom);
      }
      parts.push_back(channels_of(vectors, static_cast<int>(parts.size()), 1) * factor);
    }
    return join_channels(parts);
  }

  Value encode_channels(Value pixels, const ImageSource& source, int zoom) {
    const Encoding& encoding = source.encoding;
    if (encoding.channels == "y") return luma(to_code_values(channels_of(pixels, 0, 3), source, encoding.transfer));
    const auto encode = [&](Value value) {
      if (source.depth) value = linear_depth(value, *source.depth);
      if (source.motion) value = convert_motion(value, source, zoom);
      return to_code_values(value, source, encoding.transfer);
    };
    const std::vector<int> picked = positions(encoding.channels, kChannelLetters);
    if (encoding.channels.find('a') == std::string::npos) return encode(pick_channels(pixels, picked));
    // Alpha is coverage, not light, and takes no curve.
    return pick_channels(join_channels({encode(channels_of(pixels, 0, 3)), channels_of(pixels, kAlpha, 1)}), picked);
  }

  Value read_image(const ImageSource& source, int zoom) {
    const Encoding& encoding = source.encoding;
    Value value = encode_channels(image_port(source, zoom), source, zoom);
    if (!all_equal(encoding.scale, 1)) value = value * per_channel(builder_, encoding.scale);
    if (!all_equal(encoding.offset, 0)) value = value + per_channel(builder_, encoding.offset);
    return resample(value, {inner_[0] * zoom, inner_[1] * zoom});
  }

  Value read_images(const TensorSignature& tensor, const InputBinding& binding) {
    std::vector<Value> parts;
    for (const ImageSource& source : binding.sources) parts.push_back(read_image(source, binding.zoom));
    Value value = join_channels(parts);
    if (padded_ != inner_) {
      const Dim before = fit_.border * binding.zoom;
      const auto after = [&](size_t axis) { return (padded_[axis] - inner_[axis]) * binding.zoom - before; };
      value = pad(value, bindings_.framing.padding, {0, 0, before, before}, {0, 0, after(0), after(1)});
    }
    if (element_type(tensor) != Type::Float) {
      if (tensor.element_type == onnx::ElementType::Uint8) value = clamp(value, 0.0, 255.0);
      value = convert(unary(ScalarOp::Round, value), element_type(tensor));
    }
    return arrange_as(value, tensor, binding.layout);
  }

  std::optional<std::array<Scaling, 2>> scalings_of(Value picture, size_t index) const {
    const auto shape = constant_shape(picture.shape());
    if (!fit_.only_extent || !shape) return fit_.scalings[index];
    return std::array{Scaling{(*shape)[2], *padded_[0].constant()}, Scaling{(*shape)[3], *padded_[1].constant()}};
  }

  Value crop_to_frame(Value picture, const std::array<Scaling, 2>& scalings) {
    const Shape shape{1, picture.dim(1), scalings[0].scale(inner_[0]), scalings[1].scale(inner_[1])};
    const std::vector<Dim> starts{0, 0, scalings[0].frame_start(fit_.border), scalings[1].frame_start(fit_.border)};
    if (shape != picture.shape()) picture = slice(picture, starts, {1, 1, 1, 1}, shape);
    return resample(picture, {scalings[0].scale(frame_[0]), scalings[1].scale(frame_[1])});
  }

  static Value as_picture(Value result, const OutputBinding& binding) {
    const Extents extents = known_extents(result.shape());
    const std::string& channels = binding.encoding.channels;
    if (!can_hold_image(extents, binding.layout) || image_channels(extents, binding.layout) != std::ssize(channels)) {
      fail(ErrorCode::InvalidInput,
           "output '{}' has the shape {}, which is not one image with the channels \"{}\"\n"
           "  set its 'channels' or 'layout' in a pass file, or take it as a buffer",
           binding.tensor, to_string(result.shape(), result.builder().symbols()), channels);
    }
    return arrange_as_image(convert(result, Type::Float), binding.layout);
  }

  // Takes channels of the binding's source image to the output's extent.
  using Carry = std::function<Value(Value)>;

  // R, G and B as code values. A lone channel is repeated, and a missing one is 0.
  Value gather_color(Value picture, const OutputBinding& binding, const Image* source, const Carry& carry) {
    const std::string& channels = binding.encoding.channels;
    if (channels == "y" && source != nullptr) {
      const Value rgb = to_code_values(channels_of(source->pixels, 0, 3), *source->source, binding.encoding.transfer);
      return carry(rgb - luma(rgb)) + picture;
    }
    if (channels.size() == 1) return pick_channels(picture, {0, 0, 0});
    std::vector<int> picked = positions("rgb", channels);
    if (std::ranges::min(picked) >= 0) return pick_channels(picture, picked);
    std::ranges::replace(picked, -1, static_cast<int>(channels.size()));
    return pick_channels(join_channels({picture, filled_channel(picture, 0)}), picked);
  }

  Value gather_alpha(Value picture, const OutputBinding& binding, const Image* source, const Carry& carry) {
    const size_t position = binding.encoding.channels.find('a');
    if (position != std::string::npos) return channels_of(picture, static_cast<int>(position), 1);
    if (!binding.alpha || source == nullptr) return filled_channel(picture, 1);
    const NodeScope scope(builder_, "alpha of " + binding.source, true);
    return carry(channels_of(source->pixels, kAlpha, 1));
  }

  Value filled_channel(Value like, double value) {
    return broadcast(builder_.scalar(value), {1, 1, like.dim(2), like.dim(3)});
  }

  Value write_image(Value result, size_t index) {
    const OutputBinding& binding = bindings_.outputs[index];
    const Encoding& encoding = binding.encoding;
    Value picture = as_picture(result, binding);
    const auto scalings = scalings_of(picture, index);
    if (scalings) picture = crop_to_frame(picture, *scalings);
    if (!all_equal(encoding.offset, 0)) picture = picture - per_channel(builder_, encoding.offset);
    if (!all_equal(encoding.scale, 1)) picture = picture / per_channel(builder_, encoding.scale);

    const Image* source = binding.source.empty() ? nullptr : &images_.at(binding.source);
    const Carry carry = [&](Value channels) {
      return resample(channels, extent_of(picture), extent_of(channels) == frame_ ? scalings : std::nullopt);
    };
    Value color = gather_color(picture, binding, source, carry);
    color = undo_transfer(binding.clamp ? clamp(color, 0.0, 1.0) : color, encoding.transfer);
    if (source != nullptr && encoding.content == Content::Color) {
      if (const std::optional<Value> exposure = exposure_of(*source->source)) color = color / *exposure;
    }
    return join_channels({color, gather_alpha(picture, binding, source, carry)});
  }

  const Model& model_;
  const Bindings& bindings_;
  const NetworkFit& fit_;
  GraphBuilder builder_;
  // The extent of the host's images, of their part of the tensors, and of the tensors.
  FrameExtent frame_, inner_, padded_;
  std::map<std::string, Image> images_;
  std::vector<Value> tensors_;
};

// `find_shapes` gives the shapes of Bindings::outputs, and may add requirements.
SurroundingGraphs surround(const Model& model, const Bindings& bindings, const NetworkFit& fit,
                           const std::function<std::vector<Shape>(Lowering&)>& find_shapes) {
  Lowering before(model, bindings, fit);
  const std::vector<Shape> shapes = find_shapes(before);
  for (size_t index = 0; index < bindings.inputs.size(); ++index) {
    before.builder().output(bindings.inputs[index].tensor, PortKind::Buffer, before.tensors()[index]);
  }
  Lowering after(model, bindings, fit);
  std::vector<Value> results;
  for (const OutputBinding& output : bindings.outputs) {
    const Type type = element_type(model.outputs[output_index(model, output.tensor)]);
    results.push_back(after.builder().input(output.tensor, PortKind::Buffer, shapes[results.size()], type));
  }
  return {before.builder().finish(), after.finish(results)};
}

}  // namespace

Graph lower_pass(const Model& model, const Bindings& bindings) {
  const NetworkFit fit = fit_by_import(model, bindings);
  Lowering lowering(model, bindings, fit);
  return lowering.finish(lowering.add_network());
}

SurroundingGraphs lower_around_network(const Model& model, const Bindings& bindings, const ShapeProbe& probe) {
  try {
    return surround(model, bindings, fit_by_import(model, bindings), [](Lowering& lowering) {
      std::vector<Shape> shapes;
      for (const Value& result : lowering.add_network()) shapes.push_back(result.shape());
      return shapes;
    });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
  }
  const NetworkFit fit = fit_by_probe(model, bindings, probe);
  return surround(model, bindings, fit, [&](Lowering& lowering) {
    return probe_output_shapes(lowering.tensors(), lowering.builder().symbols().size(), fit, probe);
  });
}

}  // namespace tensorpass
