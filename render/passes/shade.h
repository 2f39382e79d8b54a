// The compute passes that turn the G-buffer into the picture.
#pragma once

#include "render/passes/raster.h"

namespace render {

struct ShadedImages {
  ShadedImages(const kit::Device& device, VkExtent2D extent);

  kit::GpuImage radiance, color, depth, motion;
};

class ShadePass {
 public:
  ShadePass(const kit::Device& device, const GBuffer& gbuffer, const ShadowMap& shadows, const ShadedImages& target);

  // Ends with a barrier.
  void record(const kit::Recorder& recorder, const Lighting& lighting, const Camera& camera,
              const Camera& previous) const;

 private:
  const kit::Device& device_;
  const ShadowMap& shadows_;
  float aspect_;
  kit::Buffer view_;
  kit::Owned<VkSampler> nearest_, shadow_test_;
  PixelShader shade_, tone_map_;
};

}  // namespace render
