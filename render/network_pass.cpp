// Wires a user's pass to a frame's images.
#include "render/network_pass.h"

#include <algorithm>

#include "kit/files/error.h"

namespace render {
namespace {

std::string lowercase(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

// The frame's image that a port's name or content points to, if any. Plain colour is left to the caller.
std::string image_named_by(const tp::Port& port, const FrameImages& images) {
  if (images.contains(port.name)) return port.name;
  if (port.content == TP_CONTENT_NORMAL) return "normal";
  for (const char* name : {"albedo", "depth", "motion"}) {
    if (lowercase(port.name).find(name) != std::string::npos) return name;
  }
  return {};
}

bool has_color_port(const std::vector<tp::Port>& ports) {
  return std::ranges::any_of(ports, [](const tp::Port& port) { return std::string_view(port.name) == "color"; });
}

}  // namespace

NetworkPass::NetworkPass(const kit::Device& device, tp::Model model, const std::string& label, const tp::PassDesc& desc,
                         FrameImages& images)
    : model_(std::move(model)) {
  bind_inputs(label, images);
  bind_outputs(device, images);
  if (result_.empty()) kit::refuse("{}: the pass gives no image\n  'tensorpass inspect' shows its outputs", label);
  pass_ = kit::take(device.context().compile(model_, desc));
  kit::check(pass_.reserve({.inputs = inputs_}));
}

void NetworkPass::bind_inputs(const std::string& label, const FrameImages& images) {
  const std::vector<tp::Port> ports = kit::take(model_.ports(TP_INPUT));
  bool color_taken = has_color_port(ports);
  for (const tp::Port& port : ports) {
    if (port.kind == TP_PORT_PARAMETER && port.default_values != nullptr) continue;
    if (port.kind != TP_PORT_IMAGE) {
      kit::refuse(
          "{}: the input '{}' is not an image, and the renderer has only images\n"
          "  bind it or give it a value in a pass file; 'tensorpass inspect --write-pass' writes one",
          label, port.name);
    }
    std::string name = image_named_by(port, images);
    if (name.empty() && port.content == TP_CONTENT_COLOR && !std::exchange(color_taken, true)) name = "color";
    if (name.empty()) {
      kit::refuse("{}: the frame has no image for the input '{}'\n  in a pass file, set its 'image' to one of: {}",
                  label, port.name, list_names(images));
    }
    inputs_.push_back(images.at(name).image->binding(port.name));
  }
}

void NetworkPass::bind_outputs(const kit::Device& device, FrameImages& images) {
  const std::vector<tp::Port> ports = kit::take(model_.ports(TP_OUTPUT));
  bool color_taken = has_color_port(ports);
  for (uint32_t index = 0; index < ports.size(); ++index) {
    const tp::Port& port = ports[index];
    if (port.kind != TP_PORT_IMAGE) {  // nobody reads it, but it needs somewhere to go
      const tp::Shape shape = kit::take(model_.output_shape({.inputs = inputs_}, index));
      VkDeviceSize bytes = sizeof(float);
      for (uint32_t axis = 0; axis < shape.rank; ++axis) bytes *= std::max<int64_t>(shape.extents[axis], 1);
      outputs_.push_back(
          {.name = port.name, .address = output_buffers_.emplace_back(device, bytes).address(), .shape = shape});
      continue;
    }
    const VkExtent2D extent = kit::take(model_.output_extent({.inputs = inputs_}, index));
    const VkFormat format =
        port.content == TP_CONTENT_DATA ? VK_FORMAT_R32G32B32A32_SFLOAT : VK_FORMAT_R16G16B16A16_SFLOAT;
    const kit::GpuImage& image = output_images_.emplace_back(device, kit::ImageDesc{extent, format});
    outputs_.push_back(image.binding(port.name));

    const FrameImage added{&image, port.content, port.channel_count};
    const bool is_new_color = port.content == TP_CONTENT_COLOR && std::string_view(port.name) != "radiance";
    if (is_new_color && !std::exchange(color_taken, true)) images["color"] = added;
    images[port.name] = added;
    if (result_.empty()) result_ = port.name;
  }
}

void NetworkPass::record(kit::Recorder& recorder) {
  recorder.record(pass_, {inputs_, outputs_});
  recorder.barrier();
}

}  // namespace render
