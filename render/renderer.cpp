// Puts the renderer's passes in order.
#include "render/renderer.h"

#include <algorithm>

namespace render {
namespace {

VkExtent2D checked(const kit::Device& device, VkExtent2D extent) {
  const VkPhysicalDeviceProperties& properties = device.properties();
  if (properties.apiVersion < VK_API_VERSION_1_3) {
    throw std::runtime_error(std::string(properties.deviceName) +
                             ": the renderer needs Vulkan 1.3\n  update the driver");
  }
  const uint32_t limit = std::min(properties.limits.maxFramebufferWidth, properties.limits.maxFramebufferHeight);
  if (std::min(extent.width, extent.height) == 0 || std::max(extent.width, extent.height) > limit) {
    kit::refuse("cannot render {}x{}: on this device each side must be from 1 to {}", extent.width, extent.height,
                limit);
  }
  return extent;
}

}  // namespace

Renderer::Renderer(const kit::Device& device, const Scene& scene, VkExtent2D extent)
    : gbuffer_(device, checked(device, extent)),
      shaded_(device, extent),
      shadow_map_(device, scene),
      scene_(device, scene),
      gbuffer_pass_(device, scene_, gbuffer_),
      shade_pass_(device, gbuffer_, shadow_map_, shaded_),
      lighting_(scene.lighting) {
  // Neither the scene nor the sun moves, so one shadow map serves every frame.
  const RasterPass shadow_pass(device, scene_, shadow_map_);
  kit::Recorder recorder(device);
  recorder.begin();
  shadow_pass.record(recorder, shadow_map_.camera);
  recorder.submit();
  recorder.wait();
}

void Renderer::record(const kit::Recorder& recorder, const Camera& camera) {
  gbuffer_pass_.record(recorder, camera);
  shade_pass_.record(recorder, lighting_, camera, previous_camera_.value_or(camera));
  previous_camera_ = camera;
}

FrameImages Renderer::images() const {
  return {{"albedo", {&gbuffer_.albedo, TP_CONTENT_DATA, 3}},   {"color", {&shaded_.color, TP_CONTENT_COLOR, 3}},
          {"depth", {&shaded_.depth, TP_CONTENT_DATA, 1}},      {"motion", {&shaded_.motion, TP_CONTENT_DATA, 2}},
          {"normal", {&gbuffer_.normal, TP_CONTENT_NORMAL, 3}}, {"radiance", {&shaded_.radiance, TP_CONTENT_COLOR, 3}}};
}

}  // namespace render
