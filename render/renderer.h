// The reference renderer. docs/renderer.md states what each of its images holds.
#pragma once

#include "render/images.h"
#include "render/passes/shade.h"

namespace render {

class Renderer {
 public:
  // Blocks while it uploads the scene, which is not needed afterwards. Needs Vulkan 1.3.
  Renderer(const kit::Device& device, const Scene& scene, VkExtent2D extent);
  Renderer(const Renderer&) = delete;
  Renderer& operator=(const Renderer&) = delete;

  // Records one frame, and ends with a barrier. Motion is measured from the camera of the call before.
  void record(const kit::Recorder& recorder, const Camera& camera);

  // The same images for every frame: albedo, color, depth, motion, normal and radiance.
  FrameImages images() const;

 private:
  GBuffer gbuffer_;
  ShadedImages shaded_;
  ShadowMap shadow_map_;
  GpuScene scene_;
  RasterPass gbuffer_pass_;
  ShadePass shade_pass_;
  Lighting lighting_;
  std::optional<Camera> previous_camera_;
};

}  // namespace render
