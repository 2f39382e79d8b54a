// Guesses bindings from a model's names, shapes and element types.
#include "model/bindings/defaults.h"

#include <algorithm>

#include "model/bindings/tensors.h"
#include "model/onnx/import.h"

namespace tensorpass {
namespace {

// Whether one of the words stands in the name by itself, in any letter case: "in_Normal0", "worldNormal" and "WSNormal"
// have "normal", and "normalized" does not.
bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string spaced = " ";
  const auto is_upper = [&](size_t at) { return name[at] >= 'A' && name[at] <= 'Z'; };
  const auto is_lower = [&](size_t at) { return at < name.size() && name[at] >= 'a' && name[at] <= 'z'; };
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && is_upper(at) && (is_lower(at - 1) || is_lower(at + 1))) spaced += ' ';
    const char lower = static_cast<char>(name[at] | 0x20);
    spaced += lower >= 'a' && lower <= 'z' ? lower : ' ';
  }
  spaced += ' ';
  return std::ranges::any_of(
      words, [&](std::string_view word) { return spaced.find(" " + std::string(word) + " ") != std::string::npos; });
}

bool mentions_normals(std::string_view name) { return mentions(name, {"normal", "normals", "nrm"}); }

// A scalar, or a short vector with any number of other axes of extent 1. An open first axis is a batch of one.
bool is_few_numbers(const Extents& extents) {
  const auto first = extents.begin() + (!extents.empty() && extents[0] == kFreeExtent && extents.size() > 1 ? 1 : 0);
  const auto is_short = [](int64_t extent) { return extent >= 1 && extent <= kMaxParameterValues; };
  return std::all_of(first, extents.end(), is_short) &&
         std::count_if(first, extents.end(), [](int64_t extent) { return extent > 1; }) <= 1;
}

InputBinding default_input(const TensorSignature& tensor, bool is_main) {
  const Extents extents = declared_extents(tensor);
  InputBinding binding = buffer_input(tensor);
  if (is_few_numbers(extents)) {
    binding.kind = PortKind::Parameter;
    std::ranges::replace(binding.shape, kFreeExtent, 1);
    return binding;
  }
  const Layout layout = guess_layout(extents);
  if (!looks_like_image(tensor, extents)) return binding;
  const int64_t declared = image_channels(extents, layout);
  if (extents.size() == 3 && declared != 3) return binding;  // as likely a sequence
  const int64_t channels = declared == kFreeExtent ? 3 : declared;
  const Encoding encoding = default_encoding(guess_content(tensor.name, channels, is_main), channels, tensor);
  return {tensor.name, PortKind::Image, layout, {{tensor.name, encoding}}};
}

// Where the model fixes its inputs' sizes, the smallest is the frame's, and each other must be a whole multiple of it.
void assign_zooms(const Model& model, std::vector<InputBinding>& inputs) {
  const auto extent_of = [&](size_t index) {
    const InputBinding& input = inputs[index];
    if (input.kind != PortKind::Image) return std::array{kFreeExtent, kFreeExtent};
    return image_extent(declared_extents(model.inputs[index]), input.layout);
  };
  std::optional<std::array<int64_t, 2>> frame;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (std::ranges::min(extent_of(index)) > 0) frame = std::min(frame.value_or(extent_of(index)), extent_of(index));
  }
  for (size_t index = 0; frame && index < inputs.size(); ++index) {
    const auto [height, width] = extent_of(index);
    if (height <= 0 || width <= 0) continue;
    const int64_t zoom = height / (*frame)[0];
    if (height == zoom * (*frame)[0] && width == zoom * (*frame)[1]) {
      inputs[index].zoom.up = static_cast<int>(zoom);
    } else {
      inputs[index] = buffer_input(model.inputs[index]);
    }
  }
}

bool has_open_channels(const TensorSignature& tensor) {
  const Extents extents = declared_extents(tensor);
  const Layout layout = guess_layout(extents);
  return can_hold_image(extents, layout) && image_channels(extents, layout) == kFreeExtent;
}

}  // namespace

Layout guess_layout(const Extents& extents) {
  if (extents.size() != 3 && extents.size() != 4) return Layout::Nchw;
  const int64_t first = extents[extents.size() - 3];
  const int64_t last = extents.back();
  if (last == kFreeExtent || (first >= 1 && first <= 4)) return Layout::Nchw;
  // A channel count is well below both of an image's sides.
  const int64_t middle = extents[extents.size() - 2];
  const auto is_above_last = [&](int64_t extent) { return extent == kFreeExtent || extent > last; };
  return is_above_last(first) && (last <= 4 || is_above_last(middle)) ? Layout::Nhwc : Layout::Nchw;
}

Content guess_content(std::string_view name, int64_t channels, bool is_main) {
  if (channels >= 3 && mentions_normals(name)) return Content::Normal;
  if (mentions(name, {"albedo", "alb", "ao", "depth", "motion", "flow", "mask", "material", "roughness", "metalness"}))
    return Content::Data;
  return channels >= 3 || (channels == 1 && is_main) ? Content::Color : Content::Data;
}

int64_t guess_channels(std::string_view name) {
  return mentions(name, {"ao", "depth"}) ? 1 : mentions(name, {"motion"}) ? 2 : 3;
}

Encoding default_encoding(Content content, int64_t channels, const TensorSignature& tensor) {
  const float peak = tensor.element_type == onnx::ElementType::Uint8 ? 255 : 1;
  const bool is_luma = content == Content::Color && channels == 1;
  return {.content = content,
          .channels = is_luma ? "y" : std::string("rgba").substr(0, static_cast<size_t>(channels)),
          .transfer = content == Content::Color ? Transfer::Srgb : Transfer::Linear,
          .scale = {content == Content::Normal ? peak / 2 : peak},
          .offset = {content == Content::Normal ? peak / 2 : 0}};
}

InputBinding buffer_input(const TensorSignature& tensor) {
  InputBinding binding{.tensor = tensor.name, .port = tensor.name, .shape = declared_extents(tensor)};
  if (binding.shape.size() >= 4 && binding.shape[0] == kFreeExtent) binding.shape[0] = 1;
  return binding;
}

std::vector<InputBinding> default_inputs(const Model& model) {
  std::vector<InputBinding> inputs;
  for (const TensorSignature& tensor : model.inputs) inputs.push_back(default_input(tensor, inputs.empty()));
  assign_zooms(model, inputs);
  return inputs;
}

std::vector<Extents> output_extents(const Model& model, std::span<const InputBinding> inputs) {
  std::vector<Extents> all;
  for (const TensorSignature& tensor : model.outputs) all.push_back(declared_extents(tensor));
  if (std::ranges::none_of(model.outputs, has_open_channels)) return all;
  try {
    GraphBuilder builder;
    const std::vector<Value> results = append_network(builder, model, add_network_inputs(builder, model, inputs));
    std::ranges::transform(results, all.begin(), [](const Value& result) { return known_extents(result.shape()); });
  } catch (const Error&) {
    return all;  // lowering reports the cause, unless a back end can do without the importer
  }
  return all;
}

const ImageSource* find_source(std::span<const InputBinding> inputs, std::string_view image) {
  for (const InputBinding& input : inputs) {
    const auto source = std::ranges::find_if(
        input.sources, [&](const ImageSource& each) { return each.origin == Origin::Image && each.image == image; });
    if (source != input.sources.end()) return &*source;
  }
  return nullptr;
}

const ImageSource* default_source(std::span<const InputBinding> inputs, std::string_view output_name) {
  const ImageSource* chosen = find_source(inputs, output_name);
  if (chosen != nullptr) return chosen;
  for (const InputBinding& input : inputs) {
    for (const ImageSource& source : input.sources) {
      if (source.origin != Origin::Image || source.feedback) continue;
      if (source.encoding.content == Content::Color) {
        const ImageSource* present = find_source(inputs, source.current_name());
        return present != nullptr ? present : &source;
      }
      if (chosen == nullptr) chosen = &source;
    }
  }
  return chosen;
}

Encoding default_output_encoding(const TensorSignature& tensor, std::string_view port, int64_t channels,
                                 const ImageSource* source) {
  const std::string_view name = source != nullptr && source->image == port ? std::string_view() : port;
  if (channels >= 3 && (mentions_normals(tensor.name) || mentions_normals(name)))
    return default_encoding(Content::Normal, channels, tensor);
  const bool from_color = source != nullptr && source->encoding.content == Content::Color;
  if (channels >= 3 && !from_color && mentions(name, {"color", "colour", "radiance"}))
    return default_encoding(Content::Color, channels, tensor);
  const bool same_channels = source != nullptr && std::ssize(source->encoding.channels) == channels;
  if (same_channels && !source->depth && !source->motion) return source->encoding;
  Encoding encoding = default_encoding(channels >= 3 ? Content::Color : Content::Data, channels, tensor);
  if (from_color && channels >= 3) {
    encoding.transfer = source->encoding.transfer;
    if (source->encoding.scale.size() == 1) encoding.scale = source->encoding.scale;
    if (source->encoding.offset.size() == 1) encoding.offset = source->encoding.offset;
  }
  return encoding;
}

OutputBinding buffer_output(const TensorSignature& tensor) {
  return {.tensor = tensor.name, .port = tensor.name, .alpha = false};
}

bool looks_like_image(const TensorSignature& tensor, const Extents& extents) {
  const bool holds_samples =
      onnx::ir_type(tensor.element_type) == Type::Float || tensor.element_type == onnx::ElementType::Uint8;
  const Layout layout = guess_layout(extents);
  return holds_samples && extents.size() <= 4 && can_hold_image(extents, layout) &&
         image_channels(extents, layout) != 0 && image_channels(extents, layout) <= 4;
}

}  // namespace tensorpass
