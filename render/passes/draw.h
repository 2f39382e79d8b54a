// Culls, sorts and draws a scene's instances. Depth is 1 when near and 0 when far.
#pragma once

#include "render/passes/scene_data.h"

namespace render {

enum class DrawKind : uint8_t { Shadow, Visibility, Blend };
// Whether pixels may be discarded, as holes or because a level fades.
enum class DrawForm : uint8_t { Solid, Cutout, Impostor };

// Whether any of the box, which is in the world, may be in a view of positions that are relative to `eye`.
bool in_frustum(const Bounds& bounds, const glm::mat4& clip_from_relative, const glm::vec3& eye);

// Each is made when it is first needed.
class DrawPipelines {
 public:
  explicit DrawPipelines(const GpuScene& scene) : device_(scene.device()), scene_(scene) {}

  void bind(kit::Recorder& recorder, DrawKind kind, DrawForm form, const kit::Arguments& arguments);

 private:
  struct Pipeline {
    kit::PipelineLayout layout;
    kit::Owned<VkPipeline> handle;
  };

  const kit::Device& device_;
  const GpuScene& scene_;
  std::map<std::pair<DrawKind, DrawForm>, Pipeline> pipelines_;
};

// What one view draws. Instances of a primitive are drawn together, but blended ones from back to front.
class DrawList {
 public:
  DrawList(const Frame& frame, const SceneData& data, DrawKind kind);

  // Chooses the instances, and records a transfer of them. `view` is the camera that the matrix projects for.
  void update(kit::Recorder& recorder, const Camera& view, const glm::mat4& clip_from_relative);
  // Clears the area first, unless it blends. A shadow has no colour.
  void draw(kit::Recorder& recorder, DrawPipelines& pipelines, const kit::GpuImage* color, const kit::GpuImage& depth,
            const VkRect2D& area) const;

  uint32_t size() const { return static_cast<uint32_t>(drawn_.size()); }
  uint64_t triangle_count() const;

 private:
  const Primitive& primitive(uint32_t instance) const;
  const Material& material(uint32_t instance) const;
  DrawForm form_of(uint32_t instance) const;
  // Equal for instances that can share a draw.
  std::tuple<DrawForm, uint32_t, bool> batch_of(uint32_t instance) const;
  void draw_batch(VkCommandBuffer commands, uint32_t first, uint32_t count) const;

  const Frame& frame_;
  const SceneData& data_;
  DrawKind kind_;
  glm::mat4 clip_from_relative_{1};
  glm::vec4 source_{0};
  std::vector<uint32_t> drawn_;
  kit::Buffer buffer_;
};

}  // namespace render
