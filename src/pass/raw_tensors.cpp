// Replaces the bindings of the tensors that the caller names.
#include "pass/raw_tensors.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "model/bindings/defaults.h"
#include "model/bindings/tensors.h"

namespace tensorpass {
namespace {

bool only_warps(const PassStage& stage, const PortInfo& port) {
  const auto input = std::ranges::find(stage.bindings.inputs, port.tensor, &InputBinding::tensor);
  return port.kind == PortKind::Image && std::ranges::count(input->sources, port.name, &ImageSource::current_name) == 0;
}

// A name is a tensor's before it is a port's.
size_t find_raw_tensor(const PassDescription& pass, const PassStage& stage, const std::string& name, bool is_input) {
  const std::vector<TensorSignature>& tensors = is_input ? stage.model->inputs : stage.model->outputs;
  const std::vector<PortInfo> ports = is_input ? input_ports({&stage, 1}) : output_ports({&stage, 1});
  std::vector<std::string_view> names;
  for (const TensorSignature& tensor : tensors) names.emplace_back(tensor.name);
  auto found = std::ranges::find(names, name);
  const auto port = name.empty() ? ports.begin() : std::ranges::find(ports, name, &PortInfo::name);
  if (found == names.end() && port != ports.end()) {
    if (is_input && only_warps(stage, *port)) {
      fail(ErrorCode::InvalidInput,
           "{}: '{}' only warps '{}', so it cannot be a raw tensor\n  give it as an image, such as .exr", pass.path,
           port->name, port->tensor);
    }
    found = std::ranges::find(names, port->tensor);
  }
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  const char* side = is_input ? "input" : "output";
  if (pass.stages.size() > 1) {
    fail(ErrorCode::InvalidInput, "{}: a raw {} must be the {} stage's, and that has no '{}'{}", pass.path, side,
         is_input ? "first" : "last", name, suggest(name, names));
  }
  fail(ErrorCode::InvalidInput, "{}: there is no {} '{}'{}", pass.path, side, name, suggest(name, names));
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

void make_inputs_raw(const PassDescription& pass, PassStage& stage) {
  std::vector<InputBinding> inputs = stage.bindings.inputs;
  for (const RawTensor& raw : pass.raw_inputs) {
    const size_t index = find_raw_tensor(pass, stage, raw.name, true);
    const TensorSignature& tensor = stage.model->inputs[index];
    inputs[index] = buffer_input(tensor);
    if (raw.shape.empty()) continue;
    check_raw_shape(pass, tensor, stage.bindings.inputs[index], raw.shape);
    inputs[index].shape = raw.shape;
  }
  stage.bindings.inputs = std::move(inputs);
  for (OutputBinding& output : stage.bindings.outputs) {
    if (find_source(stage.bindings.inputs, output.source) == nullptr) output.source.clear();
  }
}

bool is_fed_back(const PassDescription& pass, const std::string& image) {
  const auto reads_it = [&](const ImageSource& source) { return source.feedback && source.current_name() == image; };
  return std::ranges::any_of(pass.stages, [&](const PassStage& stage) {
    return std::ranges::any_of(stage.bindings.inputs,
                               [&](const InputBinding& input) { return std::ranges::any_of(input.sources, reads_it); });
  });
}

void make_outputs_raw(const PassDescription& pass, PassStage& stage) {
  std::vector<OutputBinding> outputs = stage.bindings.outputs;
  for (const RawTensor& raw : pass.raw_outputs) {
    const TensorSignature& tensor = stage.model->outputs[find_raw_tensor(pass, stage, raw.name, false)];
    const auto bound = std::ranges::find(outputs, tensor.name, &OutputBinding::tensor);
    if (bound != outputs.end() && is_fed_back(pass, bound->port)) {
      fail(ErrorCode::InvalidInput,
           "{}: the next frame reads the image '{}', so it cannot be a raw tensor\n  take it as an image, such as .exr",
           pass.path, bound->port);
    }
    (bound == outputs.end() ? outputs.emplace_back() : *bound) = buffer_output(tensor);
  }
  stage.bindings.outputs = std::move(outputs);
}

// Once the image that gave the frame its extent is a raw tensor, the smallest one left takes its place.
void restore_frame(const std::string& path, std::vector<InputBinding>& inputs) {
  for (const InputBinding& input : inputs) {
    if (std::ranges::any_of(input.sources, [&](const ImageSource& each) { return gives_frame(each, input.zoom); }))
      return;
  }
  InputBinding* smallest = nullptr;
  for (InputBinding& input : inputs) {
    if (input.kind != PortKind::Image) continue;
    if (input.sources[0].origin == Origin::History || input.sources[0].feedback) {
      fail(ErrorCode::InvalidInput, "{}: '{}' is history, whose size follows an image's\n  give the pass an image",
           path, input.tensor);
    }
    if (smallest == nullptr || input.zoom.up * smallest->zoom.down < smallest->zoom.up * input.zoom.down)
      smallest = &input;
  }
  if (smallest == nullptr) return;
  smallest->sources[0].resample = false;
  const Zoom least = smallest->zoom;
  for (InputBinding& input : inputs) input.zoom = {input.zoom.up * least.down / (input.zoom.down * least.up)};
}

}  // namespace

void make_tensors_raw(PassDescription& pass) {
  make_outputs_raw(pass, pass.stages.back());
  make_inputs_raw(pass, pass.stages.front());
  restore_frame(pass.path, pass.stages.front().bindings.inputs);
}

}  // namespace tensorpass
