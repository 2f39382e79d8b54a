// Fills all that scene.glsl reaches: places the instances and lights, deforms meshes, and describes the camera.
#pragma once

#include "render/passes/lights.h"
#include "render/scene/levels.h"

namespace render {

// Projects for `view` the positions that are relative to `viewer`.
glm::mat4 clip_from_viewer(const Camera& view, float aspect, const Camera& viewer);

class SceneData {
 public:
  struct Placement {
    Bounds bounds;
    bool mirrored = false;
  };

  // Adds the frame's first passes.
  explicit SceneData(Frame& frame);
  SceneData(const SceneData&) = delete;
  SceneData& operator=(const SceneData&) = delete;
  ~SceneData() = default;

  kit::DescriptorSet make_set(const GpuEnvironment& environment) const;

  const ShadowAtlas& atlas() const { return atlas_; }
  // In the order of the shaders' table: the scene's own, and then those of its levels.
  const std::vector<Instance>& instances() const { return table_.instances; }
  // 0 unless the instance is an impostor.
  uint32_t impostor_views(uint32_t instance) const;
  // These are of the sample that is being recorded.
  const std::vector<Share>& shares() const { return shares_; }
  bool shares_changed() const { return shares_changed_; }
  const std::vector<Placement>& placements() const { return placements_; }
  const std::vector<ShadowView>& shadow_views() const { return shadow_views_; }

 private:
  // Where the vertices of one node's primitive are kept, and the joints and weights that deform them.
  struct Deformed {
    const Instance* instance;
    VkDeviceSize vertex_offset, parameter_offset;  // in bytes
    bool wanted = true;
    bool current = false;  // its vertices are of this pose
  };
  struct Posed {
    kit::Buffer vertices, parameters;
  };

  void allocate_deformed();
  void update(kit::Recorder& recorder);
  void update_instances(kit::Recorder& recorder);
  void bound_chains();
  void update_shares();
  void update_parameters(kit::Recorder& recorder, const Pose& pose, const Posed& target) const;
  void update_camera_and_lights(kit::Recorder& recorder);
  void deform(kit::Recorder& recorder, const Deformed& deformed, const Posed& target) const;

  Frame& frame_;
  const FrameState& state_;
  ShadowAtlas atlas_;
  LevelTable table_;
  kit::Buffer block_, instances_, lights_, shadow_buffer_;
  std::map<std::pair<uint32_t, uint32_t>, Deformed> deformed_;  // by node and primitive
  Posed now_, before_;
  bool moving_ = false;  // the pose differs from the frame before's, so `before_` is in use
  std::vector<Placement> placements_;
  std::vector<Bounds> chain_bounds_;
  std::vector<Share> shares_;
  bool shares_changed_ = true;
  Bounds bounds_;
  std::vector<ShadowView> shadow_views_;
};

}  // namespace render
