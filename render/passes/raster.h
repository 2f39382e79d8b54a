// The passes that rasterise the scene: the G-buffer and the sun's shadow map. Depth is 1 when near and 0 when far.
#pragma once

#include "render/passes/gpu_scene.h"

namespace render {

struct GBuffer {
  GBuffer(const kit::Device& device, VkExtent2D extent);

  kit::GpuImage albedo, normal, emission;
  kit::GpuImage finish;  // occlusion, roughness and metalness
  kit::GpuImage depth;
};

struct ShadowMap {
  ShadowMap(const kit::Device& device, const Scene& scene);

  kit::GpuImage depth;
  Camera camera;  // orthographic, round the whole scene
};

// Draws a scene into fixed images. The scene must outlive it.
class RasterPass {
 public:
  RasterPass(const kit::Device& device, const GpuScene& scene, const GBuffer& target);
  RasterPass(const kit::Device& device, const GpuScene& scene, const ShadowMap& target);

  // Ends with a barrier.
  void record(const kit::Recorder& recorder, const Camera& camera) const;

 private:
  bool casts_shadows() const { return colors_.empty(); }
  kit::Owned<VkPipeline> make_pipeline(std::string_view fragment_spirv, bool masked) const;

  const kit::Device& device_;
  const GpuScene& scene_;
  std::vector<const kit::GpuImage*> colors_;
  const kit::GpuImage& depth_;
  kit::Owned<VkPipeline> solid_, masked_;
};

}  // namespace render
