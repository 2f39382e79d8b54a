// Turns settings into bindings, and refuses those that do not fit the model.
#include "pass/pass_file_bindings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"
#include "model/bindings/defaults.h"
#include "model/bindings/fit.h"
#include "pass/pass_file_encoding.h"
#include "pass/pass_file_history.h"

namespace tensorpass {
namespace {

constexpr int64_t kLargestExtent = 1 << 16;

Layout read_layout(const Setting& table, const TensorSignature& tensor, const Extents& extents) {
  Layout layout = guess_layout(extents);
  read_choice(table, "layout", kLayoutNames, layout);
  if (!can_hold_image(extents, layout)) {
    table.refuse(fmt::format("tensor '{}' is {}, which cannot hold one image\n  bind it with buffer = \"name\"",
                             tensor.name, to_string(tensor)));
  }
  return layout;
}

void check_channel_count(const Setting& table, const TensorSignature& tensor, int64_t declared, int64_t bound) {
  if (declared == kFreeExtent || declared == bound) return;
  table.refuse(
      fmt::format("tensor '{}' has {} channels, and its binding has {}\n  the model declares {}; set "
                  "'channels', 'image' or 'layout' to match",
                  tensor.name, declared, bound, to_string(tensor)));
}

// What a stage's inputs are read against.
struct InputContext {
  const Model& model;
  const FeatureChannels& features;
};

size_t find_tensor(const Setting& entry, const std::string& name, const std::vector<TensorSignature>& tensors,
                   std::string_view direction) {
  Keys names;
  for (const TensorSignature& tensor : tensors) names.emplace_back(tensor.name);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  const bool needs_quotes = std::ranges::any_of(names, [&](auto other) { return other.starts_with(name + "."); });
  entry.refuse(fmt::format("the model has no {} '{}'{}{}", direction, name, suggest(name, names),
                           needs_quotes ? "\n  a name with a dot in it goes in quotes" : ""));
}

// History or features. It has no channels yet if their count is not known.
ImageSource read_tensor_source(const Setting& table, const InputContext& context, Layout layout) {
  const Setting* history = table.find("history");
  ImageSource source{.image = (history != nullptr ? *history : table.require("features")).as_text(),
                     .origin = history != nullptr ? Origin::History : Origin::Features};
  int64_t count = context.features.contains(source.image) ? context.features.at(source.image) : kFreeExtent;
  if (history != nullptr) {
    const std::vector<TensorSignature>& outputs = context.model.outputs;
    const Extents extents = declared_extents(outputs[find_tensor(*history, source.image, outputs, "output")]);
    count = can_hold_image(extents, layout) ? image_channels(extents, layout) : kFreeExtent;
  }
  source.encoding = {Content::Data, std::string(std::clamp<int64_t>(count, 0, kLargestExtent), '?'), Transfer::Linear};
  if (const Setting* warp = table.find("warp")) source.warp = read_warp(*warp);
  read_flag(table, "resample", source.resample);
  return source;
}

// One source of unknown width takes the channels that the others leave.
void share_out_channels(const Setting& parts, int64_t declared, InputBinding& binding) {
  for (ImageSource& source : binding.sources) {
    if (!source.encoding.channels.empty()) continue;
    if (declared <= channel_count(binding) || declared > kLargestExtent) {
      parts.refuse(fmt::format(
          "it is not known how many channels '{}' has\n  export the model with fixed channel counts", source.image));
    }
    source.encoding.channels.assign(static_cast<size_t>(declared - channel_count(binding)), '?');
  }
}

Keys source_keys(const Setting& table, bool is_first) {
  Keys keys{"image", "content", "channels", "transfer", "exposure", "scale",   "offset",
            "depth", "motion",  "resample", "warp",     "history",  "features"};
  if (table.find("features") != nullptr) keys = {"features", "resample"};
  if (table.find("history") != nullptr) keys = {"history", "warp"};
  if (is_first) keys.insert(keys.end(), {"layout", "zoom"});
  return keys;
}

// `parts` is one table, or a list of them in channel order.
void read_image_input(const Setting& parts, const InputContext& context, size_t index, InputBinding& binding) {
  const TensorSignature& tensor = context.model.inputs[index];
  const Extents extents = declared_extents(tensor);
  const std::span<const Setting> tables = parts.as_list();
  binding = {tensor.name, PortKind::Image, read_layout(tables[0], tensor, extents), {}, binding.zoom};
  if (const Setting* zoom = tables[0].find("zoom")) binding.zoom = read_zoom(*zoom);
  const int64_t declared = image_channels(extents, binding.layout);
  for (const Setting& table : tables) {
    table.allow_only(source_keys(table, &table == tables.data()));
    if (table.find("history") != nullptr || table.find("features") != nullptr) {
      binding.sources.push_back(read_tensor_source(table, context, binding.layout));
      continue;
    }
    const Setting own_name{.kind = Setting::Kind::Text, .place = table.place, .text = tensor.name};
    const Setting* named = table.find("image");
    const std::span<const Setting> images = (named != nullptr ? *named : own_name).as_list();
    if (images.empty()) table.refuse("'image' names no image");
    const Setting* warp = table.find("warp");
    if (warp != nullptr && std::ranges::none_of(images, read_age)) {
      warp->refuse("only history can be warped\n  set 'history', or name a past image such as \"color@-1\"");
    }
    const int64_t share = tables.size() == 1 && declared > 0 ? declared / std::ssize(images) : kFreeExtent;
    for (const Setting& image : images) {
      ImageSource source = read_source(table, image.as_text(), tensor, share, index == 0 && &table == tables.data());
      source.age = read_age(image);
      if (warp != nullptr && source.age > 0) source.warp = read_warp(*warp);
      binding.sources.push_back(std::move(source));
    }
  }
  share_out_channels(parts, declared, binding);
  check_channel_count(parts, tensor, declared, channel_count(binding));
}

void read_shape(const Setting& table, InputBinding& binding) {
  const Setting* shape = table.find("shape");
  if (shape == nullptr) return;
  binding.shape.clear();
  for (const Setting& extent : shape->as_list()) binding.shape.push_back(extent.as_integer(kFreeExtent, INT32_MAX));
}

void read_range(const Setting& table, ValueRange& range) {
  if (table.find("min") == nullptr && table.find("max") == nullptr) return;
  range = {table.require("min").as_number(), table.require("max").as_number()};
  if (range.least >= range.most) table.refuse("'min' must be below 'max'");
}

void read_tensor_input(const Setting& table, PortKind kind, const TensorSignature& tensor, InputBinding& binding) {
  const std::string_view key = kPortKindNames[static_cast<size_t>(kind)];
  table.allow_only(kind == PortKind::Buffer ? Keys{key, "shape"} : Keys{key, "shape", "value", "min", "max"});
  binding = buffer_input(tensor);
  binding.kind = kind;
  if (const Setting* port = table.find(key)) binding.port = port->as_text();
  read_shape(table, binding);
  if (kind == PortKind::Buffer) return;
  read_range(table, binding.range);
  std::ranges::replace(binding.shape, kFreeExtent, 1);
  const int64_t count = *element_count(Shape(binding.shape.begin(), binding.shape.end())).constant();
  if (count < 1 || count > kMaxParameterValues) {
    table.refuse(fmt::format("a parameter has 1 to {} values, and '{}' has {}\n  bind it with buffer = \"name\"",
                             kMaxParameterValues, tensor.name, count));
  }
  if (const Setting* value = table.find("value")) {
    binding.values = read_numbers(*value, static_cast<size_t>(count));
    binding.values.resize(static_cast<size_t>(count), binding.values[0]);
  }
}

// A table's kind follows from its keys; with none, the tensor keeps the kind that it would have had.
PortKind read_kind(const Setting& table, PortKind inferred) {
  if (table.as_table().empty()) return inferred;
  if (table.find("buffer") != nullptr) return PortKind::Buffer;
  if (table.find("parameter") != nullptr || table.find("value") != nullptr) return PortKind::Parameter;
  if (table.find("shape") != nullptr) return inferred == PortKind::Image ? PortKind::Buffer : inferred;
  return inferred == PortKind::Parameter && table.find("image") == nullptr ? inferred : PortKind::Image;
}

// A tensor that is nothing but history is a picture if its size follows the frame's, and is otherwise kept as it is.
void read_history_input(const Setting& table, const InputContext& context, size_t index, Bindings& bindings) {
  const Model& model = context.model;
  const Extents extents = declared_extents(model.inputs[index]);
  InputBinding& binding = bindings.inputs[index];
  binding = buffer_input(model.inputs[index]);
  bool is_picture = table.find("warp") != nullptr || table.find("zoom") != nullptr;
  if (const Layout layout = guess_layout(extents); extents.size() == 4 && table.find("shape") == nullptr) {
    const std::array<int64_t, 2> own = image_extent(extents, layout);
    const auto frame = declared_frame(model, bindings);
    const std::optional<Zoom> zoom = own[0] == kFreeExtent ? Zoom() : frame ? zoom_between(*frame, own) : std::nullopt;
    is_picture = is_picture || zoom;
    binding.zoom = zoom.value_or(Zoom());
  }
  if (is_picture) return read_image_input(table, context, index, binding);

  table.allow_only(Keys{"history", "shape"});
  binding.history = table.require("history").as_text();
  find_tensor(table.require("history"), binding.history, model.outputs, "output");
  read_shape(table, binding);
  if (!binding.shape.empty() && binding.shape[0] == kFreeExtent) binding.shape[0] = 1;
  if (std::ranges::count(binding.shape, kFreeExtent) == 0) return;
  table.refuse(fmt::format("'{}' is {}, and history that is not a picture needs a fixed size\n  give it a 'shape'",
                           binding.tensor, to_string(model.inputs[index])));
}

void check_buffer_names(const Setting& table, const std::vector<InputBinding>& inputs) {
  std::set<std::string> names;
  for (const InputBinding& input : inputs) {
    if (input.kind == PortKind::Image || !input.history.empty()) continue;
    if (!names.insert(input.port).second || find_source(inputs, input.port) != nullptr) {
      table.refuse(fmt::format("two inputs are bound to the name '{}'", input.port));
    }
  }
}

void read_inputs(const Setting& table, const InputContext& context, Bindings& bindings) {
  const std::vector<TensorSignature>& tensors = context.model.inputs;
  std::vector<std::pair<const Setting*, size_t>> histories;  // read last, once the frame's size is known
  for (const Setting& entry : table.as_table()) {
    const size_t index = find_tensor(entry, entry.key, tensors, "input");
    InputBinding& binding = bindings.inputs[index];
    const bool has_parts = entry.kind == Setting::Kind::List && !entry.children.empty();
    const PortKind kind = has_parts ? PortKind::Image : read_kind(entry, binding.kind);
    if (!has_parts && entry.find("history") != nullptr) {
      histories.emplace_back(&entry, index);
      binding = buffer_input(tensors[index]);
    } else if (kind == PortKind::Image) {
      read_image_input(entry, context, index, binding);
    } else {
      read_tensor_input(entry, kind, tensors[index], binding);
    }
  }
  for (const auto& [entry, index] : histories) read_history_input(*entry, context, index, bindings);
  check_buffer_names(table, bindings.inputs);
}

const ImageSource* read_output_source(const Setting& table, const std::string& port, const Bindings& bindings) {
  const Setting* named = table.find("source");
  if (named == nullptr) return default_source(bindings.inputs, port);
  if (const ImageSource* source = find_source(bindings.inputs, named->as_text())) return source;
  Keys images;
  for (const InputBinding& input : bindings.inputs) {
    for (const ImageSource& source : input.sources) {
      if (source.origin == Origin::Image) images.emplace_back(source.image);
    }
  }
  named->refuse(fmt::format("no input image is called '{}'{}", named->text, suggest(named->text, images)));
}

OutputBinding read_output(const Setting& table, const TensorSignature& tensor, const Extents& extents,
                          const Bindings& bindings) {
  OutputBinding binding = buffer_output(tensor);
  if (const Setting* buffer = table.find("buffer")) {
    table.allow_only(Keys{"buffer", "export"});
    binding.port = buffer->as_text();
    return binding;
  }
  if (const Setting* features = table.find("features")) {
    table.allow_only(Keys{"features", "layout"});
    binding = {tensor.name, features->as_text(), PortKind::Image, read_layout(table, tensor, extents)};
    binding.encoding.channels.assign(std::clamp<int64_t>(image_channels(extents, binding.layout), 0, kLargestExtent),
                                     '?');
    binding.features = true;
    return binding;
  }
  table.allow_only(Keys{"image", "buffer", "layout", "source", "content", "channels", "transfer", "scale", "offset",
                        "clamp", "alpha", "features", "export"});
  if (table.children.size() == (table.find("export") != nullptr ? 1 : 0) && !looks_like_image(tensor, extents))
    return binding;

  binding.kind = PortKind::Image;
  if (const Setting* image = table.find("image")) binding.port = image->as_text();
  binding.layout = read_layout(table, tensor, extents);
  const ImageSource* source = read_output_source(table, binding.port, bindings);
  if (source != nullptr) binding.source = source->image;

  const int64_t declared = image_channels(extents, binding.layout);
  const int64_t channels = count_channels(table, declared >= 1 && declared <= 4 ? declared : 3);
  check_channel_count(table, tensor, declared, channels);
  binding.encoding = default_output_encoding(tensor, binding.port, channels, source);
  Content content = binding.encoding.content;
  const Setting* letters = table.find("channels");
  if (letters != nullptr && read_channels(*letters) == "y") content = Content::Color;
  read_choice(table, "content", kContentNames, content);
  if (content != binding.encoding.content) binding.encoding = default_encoding(content, channels, tensor);
  read_encoding(table, binding.encoding);

  binding.alpha = content == Content::Color && (channels > 1 || binding.encoding.channels == "y");
  read_flag(table, "alpha", binding.alpha);
  read_flag(table, "clamp", binding.clamp);
  return binding;
}

void read_outputs(const Setting* table, const Model& model, const std::set<std::string>& remembered,
                  Bindings& bindings) {
  const std::vector<Extents> extents = output_extents(model, bindings.inputs);
  if (table == nullptr || table->as_table().empty()) {
    for (size_t index = 0; index < model.outputs.size(); ++index) {
      if (index > 0 && remembered.contains(model.outputs[index].name)) continue;
      bindings.outputs.push_back(read_output({}, model.outputs[index], extents[index], bindings));
    }
  } else {
    for (const Setting& entry : table->children) {
      const size_t index = find_tensor(entry, entry.key, model.outputs, "output");
      OutputBinding binding = read_output(entry, model.outputs[index], extents[index], bindings);
      if (std::ranges::count(bindings.outputs, binding.port, &OutputBinding::port) > 0) {
        entry.refuse(fmt::format("two outputs are bound to the name '{}'", binding.port));
      }
      bindings.outputs.push_back(std::move(binding));
    }
  }
  for (const std::string& tensor : remembered) {
    if (std::ranges::count(bindings.outputs, tensor, &OutputBinding::tensor) > 0) continue;
    bindings.outputs.push_back({.tensor = tensor, .exported = false});
  }
}

Framing read_framing(const Setting& table) {
  table.allow_only(Keys{"multiple", "border", "padding", "size"});
  Framing framing;
  if (const Setting* multiple = table.find("multiple")) framing.multiple = multiple->as_integer(1, 1024);
  if (const Setting* border = table.find("border")) framing.border = border->as_integer(0, 1024);
  read_choice(table, "padding", kPaddingNames, framing.padding);
  if (const Setting* size = table.find("size")) {
    const std::span<const Setting> sides = size->as_list();
    if (sides.size() != 2) size->refuse("'size' must be [width, height]");
    framing.size = {sides[1].as_integer(1, kLargestExtent), sides[0].as_integer(1, kLargestExtent)};
  }
  return framing;
}

}  // namespace

Bindings read_bindings(const Setting& stage, const Model& model, const FeatureChannels& features) {
  Bindings bindings{.inputs = default_inputs(model)};
  const Setting* inputs = stage.find("inputs");
  if (inputs != nullptr) read_inputs(*inputs, {model, features}, bindings);
  read_outputs(stage.find("outputs"), model, history_tensors(inputs != nullptr ? *inputs : Setting()), bindings);
  if (const Setting* frame = stage.find("frame")) bindings.framing = read_framing(*frame);
  return bindings;
}

std::set<std::string> history_tensors(const Setting& inputs) {
  std::set<std::string> tensors;
  for (const Setting& input : inputs.children) {
    for (const Setting& part : input.as_list()) {
      if (const Setting* history = part.find("history")) tensors.insert(history->as_text());
    }
  }
  return tensors;
}

}  // namespace tensorpass
