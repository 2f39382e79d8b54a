// Finds a pass's model and settings, and applies the caller's overrides.
#include "pass/pass_file.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "model/bindings/defaults.h"
#include "model/bindings/tensors.h"
#include "pass/pass_file_bindings.h"

namespace tensorpass {
namespace {

// The ONNX metadata entry that holds a pass file, less its `model`.
constexpr const char* kMetadataKey = "tensorpass";

// Comes before any other check, since a later version's keys are unknown to this one.
void check_keys(const Setting& root, bool names_model) {
  if (const Setting* version = root.find("version"); version && version->as_integer(1, INT32_MAX) > kPassFileVersion) {
    version->refuse(fmt::format("this is a version {} pass, and this tensorpass reads version {}\n  upgrade tensorpass",
                                version->number, kPassFileVersion));
  }
  std::vector<std::string_view> keys{"version", "precision", "fp32_nodes", "frame", "inputs", "outputs"};
  if (names_model) keys.emplace_back("model");
  root.allow_only(keys);
}

std::string folder_of(const std::string& path) { return utf8_path(native_path(path).parent_path()); }

std::string find_model(const Setting& setting, const std::string& pass_folder) {
  const auto within = [&](const std::string& folder) {
    return utf8_path(native_path(folder) / native_path(setting.as_text()));
  };
  if (file_exists(within(pass_folder))) return within(pass_folder);
  const std::optional<std::string> shared_folder = environment_variable("TENSORPASS_MODEL_DIR");
  if (shared_folder && file_exists(within(*shared_folder))) return within(*shared_folder);
  setting.refuse(
      fmt::format("there is no model at {}\n  the path starts from the pass file's folder, or else from "
                  "$TENSORPASS_MODEL_DIR",
                  within(pass_folder)));
}

Setting open_pass_file(PassDescription& pass, const PassOverrides& overrides) {
  Setting root =
      parse_settings(overrides.contents ? std::string(*overrides.contents) : read_file(pass.path), pass.path);
  check_keys(root, true);
  pass.model = load_model(find_model(root.require("model"), folder_of(pass.path)));
  return root;
}

Setting open_model(PassDescription& pass, const PassOverrides& overrides) {
  pass.model = overrides.contents ? parse_model(std::string(*overrides.contents), pass.path, folder_of(pass.path))
                                  : load_model(pass.path);
  const auto metadata = pass.model->metadata.find(kMetadataKey);
  if (metadata == pass.model->metadata.end()) return {.place = pass.path};
  Setting root = parse_settings(metadata->second, pass.path + " (metadata)");
  check_keys(root, false);
  return root;
}

void read_precision(const Setting& root, PassDescription& pass) {
  if (const Setting* precision = root.find("precision")) {
    pass.fp32 = precision->as_choice(std::array<std::string_view, 2>{"fp16", "fp32"}) == 1;
  }
  if (const Setting* nodes = root.find("fp32_nodes")) {
    for (const Setting& node : nodes->as_list()) pass.fp32_nodes.push_back(node.as_text());
  }
}

// A name is a tensor's before it is a port's.
size_t find_raw_tensor(const PassDescription& pass, const std::string& name, bool is_input) {
  const std::vector<TensorSignature>& tensors = is_input ? pass.model->inputs : pass.model->outputs;
  const std::vector<PortInfo> ports = is_input ? input_ports(pass.bindings) : output_ports(pass.bindings);
  std::vector<std::string_view> names;
  for (const TensorSignature& tensor : tensors) names.emplace_back(tensor.name);
  auto found = std::ranges::find(names, name);
  const auto port = name.empty() ? ports.begin() : std::ranges::find(ports, name, &PortInfo::name);
  if (found == names.end() && port != ports.end()) found = std::ranges::find(names, port->tensor);
  if (found == names.end()) {
    fail(ErrorCode::InvalidInput, "{}: there is no {} '{}'{}", pass.path, is_input ? "input" : "output", name,
         suggest(name, names));
  }
  return static_cast<size_t>(found - names.begin());
}

// Other extents may differ from those declared, and the importer adapts the network to them where it can.
void check_raw_shape(const PassDescription& pass, const TensorSignature& tensor, const InputBinding& bound,
                     const Extents& shape) {
  if (!tensor.shape) return;
  const Extents declared = declared_extents(tensor);
  const std::string both = fmt::format("it was given {}, and the model declares {}",
                                       to_string(Shape(shape.begin(), shape.end())), to_string(tensor));
  if (shape.size() != declared.size()) {
    fail(ErrorCode::InvalidInput, "{}: input '{}' has {} axes, not {}\n  {}", pass.path, tensor.name, declared.size(),
         shape.size(), both);
  }
  if (declared.size() != 4) return;
  const Layout layout = bound.kind == PortKind::Image ? bound.layout : guess_layout(declared);
  const int64_t channels = image_channels(declared, layout);
  if (channels != kFreeExtent && channels != image_channels(shape, layout)) {
    fail(ErrorCode::InvalidInput, "{}: input '{}' has {} channels, not {}\n  {}", pass.path, tensor.name, channels,
         image_channels(shape, layout), both);
  }
}

void make_inputs_raw(PassDescription& pass, std::span<const RawTensor> raw_inputs) {
  std::vector<InputBinding> inputs = pass.bindings.inputs;
  for (const RawTensor& raw : raw_inputs) {
    const size_t index = find_raw_tensor(pass, raw.name, true);
    const TensorSignature& tensor = pass.model->inputs[index];
    inputs[index] = buffer_input(tensor);
    if (raw.shape.empty()) continue;
    check_raw_shape(pass, tensor, pass.bindings.inputs[index], raw.shape);
    inputs[index].shape = raw.shape;
  }
  pass.bindings.inputs = std::move(inputs);
  for (OutputBinding& output : pass.bindings.outputs) {
    if (find_source(pass.bindings.inputs, output.source) == nullptr) output.source.clear();
  }
}

void make_outputs_raw(PassDescription& pass, std::span<const RawTensor> raw_outputs) {
  std::vector<OutputBinding> outputs = pass.bindings.outputs;
  for (const RawTensor& raw : raw_outputs) {
    const TensorSignature& tensor = pass.model->outputs[find_raw_tensor(pass, raw.name, false)];
    const auto bound = std::ranges::find(outputs, tensor.name, &OutputBinding::tensor);
    (bound == outputs.end() ? outputs.emplace_back() : *bound) = buffer_output(tensor);
  }
  pass.bindings.outputs = std::move(outputs);
}

// Once the image that gave the frame its extent is a raw tensor, the smallest one left takes its place.
void restore_frame(std::vector<InputBinding>& inputs) {
  InputBinding* smallest = nullptr;
  for (InputBinding& input : inputs) {
    if (input.kind != PortKind::Image) continue;
    if (input.zoom == 1 && std::ranges::count(input.sources, false, &ImageSource::resample) > 0) return;
    if (smallest == nullptr || input.zoom < smallest->zoom) smallest = &input;
  }
  if (smallest == nullptr) return;
  smallest->sources[0].resample = false;
  const int zoom = smallest->zoom;
  for (InputBinding& input : inputs) input.zoom = std::max(input.zoom / zoom, 1);
}

void mark_precision(const PassDescription& pass, Graph& graph) {
  for (const std::string& name : pass.fp32_nodes) {
    if (std::ranges::count(graph.nodes, name, &Node::name) > 0) continue;
    fail(ErrorCode::InvalidInput,
         "fp32_nodes names '{}', and the network computes nothing under that name\n"
         "  `tensorpass inspect` shows the names of its nodes",
         name);
  }
  for (Node& node : graph.nodes) node.fp32 |= pass.fp32 || std::ranges::count(pass.fp32_nodes, node.name) > 0;
}

}  // namespace

PassDescription read_pass(const std::string& path, const PassOverrides& overrides) {
  PassDescription pass{.path = path};
  const bool is_pass_file = ascii_lowercase(path).ends_with(".toml");
  const Setting root = is_pass_file ? open_pass_file(pass, overrides) : open_model(pass, overrides);
  pass.bindings = read_bindings(root, *pass.model);
  read_precision(root, pass);
  make_outputs_raw(pass, overrides.raw_outputs);
  make_inputs_raw(pass, overrides.raw_inputs);
  restore_frame(pass.bindings.inputs);
  return pass;
}

Graph lower_pass(const PassDescription& pass) {
  try {
    Graph graph = lower_pass(*pass.model, pass.bindings);
    mark_precision(pass, graph);
    return graph;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(pass.model->name)) throw;
    fail(error.code(), "{}: {}", pass.path, error.what());
  }
}

}  // namespace tensorpass
