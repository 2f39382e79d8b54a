// Gathers values into one buffer, and passes that through a callback.
#include "python/native/bridge.h"

#include <fmt/format.h>

namespace python {
namespace {

constexpr VkDeviceSize kAlignment = 256;

// Integers, so that the bits arrive as they left.
constexpr const char* kBridgePass = R"(callback = "bridge"
backend = "{}"
inputs.before = {{ buffer = "before", type = "int32", shape = [-1] }}
outputs.after = {{ buffer = "after", type = "int32" }}
)";

tp::Binding words_of(const kit::Buffer& buffer, VkDeviceSize bytes) {
  return {.address = buffer.address(), .shape = {1, {static_cast<int64_t>(bytes / 4)}}};
}

}  // namespace

Bridge::Bridge(const kit::Device& device, const std::string& backend) : device_(device) {
  const std::string text = fmt::format(kBridgePass, backend);
  const tp::Model model =
      kit::take(tp::Model::load({.path = "DLPack.toml", .data = text.data(), .data_bytes = text.size()}));
  const tp::Callback callback{
      .name = "bridge",
      .function = [](void* self, const tp_stream_call* given) { return static_cast<Bridge*>(self)->call(*given); },
      .user_data = this};
  pass_ = kit::take(device.context().compile(
      model, {.flags = TP_PASS_NO_WATCH, .backends = "cuda-interop", .callbacks = &callback, .callback_count = 1}));
}

void Bridge::fill(kit::Recorder& recorder, std::span<const kit::DeviceValue> values) {
  fills_ = true;
  lay_out(values);
  cross(recorder);
  record_copies(recorder.commands(), values);
}

void Bridge::take(kit::Recorder& recorder, std::span<const kit::DeviceValue> values) {
  fills_ = false;
  lay_out(values);
  record_copies(recorder.commands(), values);
  cross(recorder);
}

void Bridge::lay_out(std::span<const kit::DeviceValue> values) {
  parts_.clear();
  bytes_ = 0;
  for (const kit::DeviceValue& value : values) {
    Part part{.byte_offset = bytes_, .view = {.shape = value.shape}};
    if (value.image == nullptr) {
      part.bytes = value.buffer->bytes();
    } else {
      const auto [width, height] = value.image->extent();
      const auto [channels, channel_bytes] = kit::texel_format(value.image->desc().format);
      part.bytes = channels * channel_bytes * width * height;
      part.view.shape = {height, width, static_cast<int64_t>(channels)};
      part.view.scalar = channel_bytes == 1 ? Scalar::Uint8 : channel_bytes == 2 ? Scalar::Float16 : Scalar::Float32;
    }
    bytes_ += part.bytes / kAlignment * kAlignment + kAlignment;
    parts_.push_back(std::move(part));
  }
  kit::Buffer& buffer = fills_ ? filled_ : taken_;
  if (buffer.bytes() < bytes_) buffer = kit::Buffer(device_, bytes_);
  if (reserved_bytes_ >= bytes_) return;
  const tp::Binding largest = words_of(buffer, bytes_);
  kit::check(pass_.reserve({.inputs = {&largest, 1}}));
  reserved_bytes_ = bytes_;
}

void Bridge::record_copies(VkCommandBuffer commands, std::span<const kit::DeviceValue> values) const {
  const kit::VulkanFunctions& vk = device_.vk();
  for (size_t index = 0; index < values.size(); ++index) {
    const auto& [shape, image, buffer] = values[index];
    const VkDeviceSize offset = parts_[index].byte_offset;
    if (image != nullptr) {
      const VkBufferImageCopy region{.bufferOffset = offset,
                                     .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                     .imageExtent = {image->extent().width, image->extent().height, 1}};
      fills_
          ? vk.vkCmdCopyBufferToImage(commands, filled_.handle(), image->handle(), VK_IMAGE_LAYOUT_GENERAL, 1, &region)
          : vk.vkCmdCopyImageToBuffer(commands, image->handle(), VK_IMAGE_LAYOUT_GENERAL, taken_.handle(), 1, &region);
    } else if (buffer->bytes() != 0) {
      const VkBufferCopy region{fills_ ? offset : 0, fills_ ? 0 : offset, buffer->bytes()};
      fills_ ? vk.vkCmdCopyBuffer(commands, filled_.handle(), buffer->handle(), 1, &region)
             : vk.vkCmdCopyBuffer(commands, buffer->handle(), taken_.handle(), 1, &region);
    }
  }
}

void Bridge::cross(kit::Recorder& recorder) {
  if (parts_.empty()) return;
  const tp::Binding words = words_of(fills_ ? filled_ : taken_, bytes_);
  recorder.barrier();
  recorder.record(pass_, {{&words, 1}, {&words, 1}});
  recorder.barrier();
}

const char* Bridge::call(const tp_stream_call& call) const {
  auto* first = static_cast<std::byte*>(fills_ ? call.outputs[0].data : call.inputs[0].data);
  std::vector<View> views;
  for (const Part& part : parts_) views.push_back({first + part.byte_offset, part.view.scalar, part.view.shape});
  return fills_ ? call_python("<fill>", call.stream, {}, views) : call_python("<take>", call.stream, views, {});
}

}  // namespace python
