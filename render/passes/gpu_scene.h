// A scene's geometry, textures and materials on the device.
#pragma once

#include <map>

#include "render/passes/pipeline.h"
#include "render/scene/scene.h"

namespace render {

class GpuScene {
 public:
  // Blocks while it uploads. The scene must have a triangle, and is not needed afterwards.
  GpuScene(const kit::Device& device, const Scene& scene);

  // For pipelines built on surface.vert and material.glsl.
  VkPipelineLayout layout() const { return materials_.layout(); }

  struct Pipelines {
    VkPipeline solid, masked;  // masked is for materials with an alpha cutoff
    bool cull_back_faces;      // of single-sided materials
  };

  // Draws everything, inside a render pass.
  void draw(VkCommandBuffer commands, const Pipelines& pipelines, const Camera& camera, float aspect) const;

 private:
  struct Instance {
    glm::mat4 world_from_model;
    Primitive primitive;
    bool masked, double_sided;
  };

  std::vector<std::vector<Descriptor>> upload_materials(const Scene& scene);
  Descriptor texture(const Scene& scene, const Texture& texture, bool srgb);

  const kit::Device& device_;
  kit::Buffer vertices_, indices_, material_values_;
  kit::GpuImage unused_texture_;
  std::map<std::pair<uint32_t, bool>, kit::GpuImage> textures_;  // by image, and whether it is read as sRGB
  std::map<Sampler, kit::Owned<VkSampler>> samplers_;
  DescriptorSets materials_;
  std::vector<Instance> instances_;
};

}  // namespace render
