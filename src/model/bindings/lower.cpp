// Lowers bindings to IR nodes on either side of the network.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "model/bindings/color.h"
#include "model/bindings/defaults.h"
#include "model/bindings/network.h"
#include "model/bindings/pictures.h"
#include "model/bindings/warp.h"
#include "model/bindings/wiring.h"
#include "model/operations.h"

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

// Where each of the letters stands in `within`.
std::vector<int> positions(std::string_view letters, std::string_view within) {
  std::vector<int> found;
  for (const char letter : letters) found.push_back(static_cast<int>(within.find(letter)));
  return found;
}

bool all_equal(const std::vector<float>& values, float value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

bool shares_exposure(const Encoding& output, const Encoding& source) {
  return output.content == Content::Color ||
         (output.content == source.content && output.channels.size() == source.channels.size());
}

Value linear_depth(Value stored, const DepthLinearization& depth) {
  const double inverse_far = depth.far_plane ? 1.0 / *depth.far_plane : 0.0;
  const Value nearness = depth.range == DepthRange::Reversed ? stored : 1.0 - stored;
  return 1.0 / maximum(nearness * (1.0 / depth.near_plane - inverse_far) + inverse_far, 1.0 / depth.limit);
}

// The nodes of one stage: its bindings and its network.
class StageLowering {
 public:
  StageLowering(Wiring& wiring, const PassStage& stage, const NetworkFit& fit)
      : wiring_(wiring), builder_(wiring.builder()), model_(*stage.model), bindings_(stage.bindings), fit_(fit) {}

  // Gives one value for each of the network's inputs.
  std::vector<Value> read_inputs() {
    choose_extents();
    // Images that give their size come before the warps that take any.
    for_each_source([&](const ImageSource& source, Zoom zoom) {
      if (source.origin != Origin::History && !source.feedback) present_picture(source, zoom);
    });
    std::vector<Value> tensors;
    for (const InputBinding& binding : bindings_.inputs) {
      const TensorSignature& tensor = model_.inputs[tensors.size()];
      const NodeScope scope(builder_, "binding of " + binding.tensor);
      tensors.push_back(binding.kind == PortKind::Image ? read_images(tensor, binding) : read_tensor(tensor, binding));
    }
    return tensors;
  }

  // Takes one value for each of Bindings::outputs.
  void write_outputs(std::span<const Value> results) {
    for (size_t index = 0; index < results.size(); ++index) {
      const OutputBinding& binding = bindings_.outputs[index];
      const NodeScope scope(builder_, "binding of " + binding.tensor);
      for (const Recurrence& each : recurrences_) {
        if (each.tensor != binding.tensor) continue;
        const bool is_picture = each.layout && can_hold_image(known_extents(results[index].shape()), *each.layout);
        wiring_.keep(each.memory, is_picture ? arrange_as_image(results[index], *each.layout) : results[index]);
      }
      if (binding.port.empty()) continue;
      const bool is_image = binding.kind == PortKind::Image;
      wiring_.give(binding.port, binding.kind, is_image ? write_image(results[index], index) : results[index],
                   binding.exported);
    }
  }

 private:
  struct Image {
    Value pixels;
    const ImageSource* source = nullptr;  // the first that reads it
  };
  // An output tensor that the next frame reads.
  struct Recurrence {
    std::string tensor;
    std::optional<Layout> layout;  // of a picture
    Wiring::Memory memory;
  };
  // An image at each age from 1 up.
  struct Past {
    std::string name;
    std::optional<Warp> warp;
    std::vector<Value> frames;
  };

  void for_each_source(const std::function<void(const ImageSource&, Zoom)>& visit) const {
    for (const InputBinding& input : bindings_.inputs) {
      for (const ImageSource& source : input.sources) visit(source, input.zoom);
    }
  }

  // The first frame is "height" by "width", and any other is named after its image.
  FrameExtent free_extent(const std::string& image, bool is_frame) {
    const bool first = is_frame && std::ranges::count(builder_.symbols(), "height") == 0;
    const Dim height = builder_.symbol(first ? "height" : image + ".height");
    return {height, builder_.symbol(first ? "width" : image + ".width")};
  }

  void choose_extents() {
    const ImageSource* first = nullptr;
    Value known;  // one that an earlier stage has made or read
    for_each_source([&](const ImageSource& source, Zoom zoom) {
      if (!gives_frame(source, zoom)) return;
      if (first == nullptr) first = &source;
      if (!known) known = wiring_.find(source.current_name());
    });
    if (first == nullptr) return;
    const auto& size = bindings_.framing.size;
    if (fit_.only_extent && !size) {
      frame_ = {(*fit_.only_extent)[0] - 2 * fit_.border, (*fit_.only_extent)[1] - 2 * fit_.border};
    } else {
      frame_ = known ? extent_of(known) : free_extent(first->current_name(), true);
    }
    for (size_t axis = 0; axis < 2; ++axis) {
      inner_[axis] = size ? (*size)[axis] : frame_[axis];
      padded_[axis] = fit_.padded(inner_[axis]);
      if (inner_[axis].constant().value_or(1) < 1)
        fail(ErrorCode::InvalidInput, "the border leaves no room for an image");
    }
  }

  // The image or features of this frame, from an earlier stage or from the host.
  Value present_picture(const ImageSource& source, Zoom zoom) {
    const std::string name = source.current_name();
    if (const auto found = present_.find(name); found != present_.end()) return found->second;
    Value picture = wiring_.find(name);
    const FrameExtent wanted = zoomed(frame_, zoom);
    if (!picture) {
      const FrameExtent extent = source.resample ? free_extent(name, false) : wanted;
      picture = wiring_.add_port(name, PortKind::Image, {1, 4, extent[0], extent[1]});
    } else if (!source.resample) {
      picture = with_extent(picture, wanted, name);
    }
    return present_[name] = picture;
  }

  // `last` if history is valid, moved to where it is in this frame.
  Value recall(Value last, const FrameArea& area, const std::optional<Warp>& warp, const Operand& otherwise) {
    if (warp) {
      Value motion = wiring_.find(warp->image);
      if (!motion) {
        const FrameExtent extent = free_extent(warp->image, false);
        motion = wiring_.add_port(warp->image, PortKind::Image, {1, 4, extent[0], extent[1]});
      }
      const std::array change{wiring_.moment(kJitterChangeY) / frame_[0], wiring_.moment(kJitterChangeX) / frame_[1]};
      last = warp_picture(last, area, motion, *warp, change);
    }
    return select(less(0.0, wiring_.moment(kHistoryIsValid)), last, otherwise);
  }

  // Each age is the one before it as the last frame left it, so a warp is applied once a frame.
  Value past_image(const ImageSource& source, Zoom zoom) {
    const std::string name = source.current_name();
    auto past = std::ranges::find_if(pasts_, [&](const Past& it) { return it.name == name && it.warp == source.warp; });
    if (past == pasts_.end()) past = pasts_.insert(past, {name, source.warp});
    const Value now = source.feedback ? Value() : present_.at(name);
    const FrameExtent extent = now ? extent_of(now) : zoomed(frame_, zoom);
    while (std::ssize(past->frames) < source.age) {
      const Value newer = past->frames.empty() ? now : past->frames.back();
      const Wiring::Memory memory = wiring_.add_memory(name, {1, 4, extent[0], extent[1]});
      newer ? wiring_.keep(memory, newer) : wiring_.keep_final(memory, name);
      past->frames.push_back(recall(memory.last, {0, extent}, source.warp, now ? Operand(now) : 0.0));
    }
    return past->frames[static_cast<size_t>(source.age - 1)];
  }

  Value image_of(const ImageSource& source, Zoom zoom) {
    const Value pixels = source.age > 0 ? past_image(source, zoom) : present_.at(source.image);
    images_.try_emplace(source.image, Image{pixels, &source});
    return pixels;
  }

  Value read_tensor(const TensorSignature& tensor, const InputBinding& binding) {
    if (!binding.history.empty()) {
      const Shape shape(binding.shape.begin(), binding.shape.end());
      recurrences_.push_back({binding.history, {}, wiring_.add_memory(binding.history, shape, element_type(tensor))});
      return recall(recurrences_.back().memory.last, {}, {}, 0.0);
    }
    Value value = wiring_.find(binding.port);
    if (!value) {
      const Type type = binding.kind == PortKind::Buffer ? element_type(tensor) : Type::Float;
      value = wiring_.add_port(binding.port, binding.kind, port_shape(builder_, binding), type);
    } else if (binding.kind == PortKind::Parameter) {
      value = reshape(value, port_shape(builder_, binding));
    }
    return convert(value, element_type(tensor));
  }

  // All the frames of an image take the present one's exposure, and an output that is fed back takes its source's.
  std::string metered_image(const ImageSource& source) const {
    const std::string name = source.present_name();
    const auto output = std::ranges::find(bindings_.outputs, name, &OutputBinding::port);
    return source.feedback && output != bindings_.outputs.end() ? output->source : name;
  }

  // Nothing if it is 1.
  std::optional<Value> exposure_of(const ImageSource& source) {
    if (source.exposure) return *source.exposure == 1 ? std::nullopt : std::optional(builder_.scalar(*source.exposure));
    const NodeScope scope(builder_, "exposure of " + source.image, true);
    const auto metered = present_.find(metered_image(source));
    return auto_exposure(
        channels_of(metered != present_.end() ? metered->second : images_.at(source.image).pixels, 0, 3));
  }

  Value to_code_values(Value light, const ImageSource& source, Transfer transfer) {
    const std::optional<Value> exposure = exposure_of(source);
    return apply_transfer(exposure ? light * *exposure : light, transfer);
  }

  Value convert_motion(Value vectors, const ImageSource& source, Zoom zoom) {
    const FrameExtent given = extent_of(images_.at(source.image).pixels);
    std::vector<Value> parts;
    for (const char letter : source.encoding.channels) {
      const size_t axis = letter == 'r' ? 1 : 0;
      Value factor = units_across(builder_, MotionUnit::Pixels, zoom(inner_[axis])) /
                     units_across(builder_, source.motion->image, given[axis]);
      if (source.motion->tensor != MotionUnit::Pixels) {
        factor = factor * units_across(builder_, source.motion->tensor, 1) / zoom(padded_[axis]);
      }
      parts.push_back(channels_of(vectors, static_cast<int>(parts.size()), 1) * factor);
    }
    return join_channels(parts);
  }

  Value encode_channels(Value pixels, const ImageSource& source, Zoom zoom) {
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

  // At the frame's extent.
  Value read_picture(const ImageSource& source, Zoom zoom) {
    const Encoding& encoding = source.encoding;
    Value value = source.origin == Origin::Features ? present_.at(source.image)
                                                    : encode_channels(image_of(source, zoom), source, zoom);
    if (!all_equal(encoding.scale, 1)) value = value * per_channel(builder_, encoding.scale);
    if (!all_equal(encoding.offset, 0)) value = value + per_channel(builder_, encoding.offset);
    return resample(value, zoomed(inner_, zoom));
  }

  // History keeps its padding, so the network finds its own output there.
  Value read_history(const ImageSource& source, const InputBinding& binding) {
    const FrameExtent extent = zoomed(padded_, binding.zoom);
    const Shape shape{1, std::ssize(source.encoding.channels), extent[0], extent[1]};
    recurrences_.push_back({source.image, binding.layout, wiring_.add_memory(source.image, shape)});
    const FrameArea area{border_at(binding.zoom), inner_, binding.zoom};
    return recall(recurrences_.back().memory.last, area, source.warp, 0.0);
  }

  int64_t border_at(Zoom zoom) const { return fit_.border * zoom.up / zoom.down; }

  Value with_padding(Value picture, Zoom zoom) const {
    if (padded_ == inner_) return picture;
    const Dim before = border_at(zoom);
    const auto after = [&](size_t axis) { return zoom(padded_[axis]) - zoom(inner_[axis]) - before; };
    return pad(picture, bindings_.framing.padding, {0, 0, before, before}, {0, 0, after(0), after(1)});
  }

  Value read_images(const TensorSignature& tensor, const InputBinding& binding) {
    std::vector<Value> parts;
    std::vector<Value> unpadded;
    const auto pad_so_far = [&] {
      if (!unpadded.empty()) parts.push_back(with_padding(join_channels(std::exchange(unpadded, {})), binding.zoom));
    };
    for (const ImageSource& source : binding.sources) {
      if (source.origin != Origin::History) {
        unpadded.push_back(read_picture(source, binding.zoom));
        continue;
      }
      pad_so_far();
      parts.push_back(read_history(source, binding));
    }
    pad_so_far();
    Value value = join_channels(parts);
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
    if (!can_hold_image(extents, binding.layout) ||
        (!binding.features && image_channels(extents, binding.layout) != std::ssize(channels))) {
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
    if (binding.features) return picture;
    if (!all_equal(encoding.offset, 0)) picture = picture - per_channel(builder_, encoding.offset);
    if (!all_equal(encoding.scale, 1)) picture = picture / per_channel(builder_, encoding.scale);

    const Image* source = binding.source.empty() ? nullptr : &images_.at(binding.source);
    const Carry carry = [&](Value channels) {
      return resample(channels, extent_of(picture), extent_of(channels) == frame_ ? scalings : std::nullopt);
    };
    Value color = gather_color(picture, binding, source, carry);
    const std::optional<Value> exposure = source != nullptr && shares_exposure(encoding, source->source->encoding)
                                              ? exposure_of(*source->source)
                                              : std::nullopt;
    // Light may pass fp16's range on its way to a later stage.
    const bool is_wide = exposure || (encoding.transfer != Transfer::Linear && encoding.transfer != Transfer::Srgb);
    const NodeScope scope(builder_, builder_.name(), is_wide);
    color = undo_transfer(binding.clamp ? clamp(color, 0.0, 1.0) : color, encoding.transfer);
    if (exposure) color = color / *exposure;
    return join_channels({color, gather_alpha(picture, binding, source, carry)});
  }

  Wiring& wiring_;
  GraphBuilder& builder_;
  const Model& model_;
  const Bindings& bindings_;
  const NetworkFit& fit_;
  // The extent of the host's images, of their part of the tensors, and of the tensors.
  FrameExtent frame_, inner_, padded_;
  std::map<std::string, Value> present_;
  std::map<std::string, Image> images_;  // by name and age
  std::vector<Past> pasts_;
  std::vector<Recurrence> recurrences_;
};

}  // namespace

void lower_stage(Wiring& wiring, const PassStage& stage, const ExternalNetwork* external) {
  const NetworkFit fit = fit_network(stage, external);
  StageLowering lowering(wiring, stage, fit);
  const std::vector<Value> inputs = lowering.read_inputs();
  lowering.write_outputs(add_stage_network(wiring.builder(), stage, external, fit, inputs));
}

}  // namespace tensorpass
