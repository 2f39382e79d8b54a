// A scene's triangles in two levels of bounding volumes, which plain compute shaders trace on any device.
#pragma once

#include "render/frame.h"
#include "render/path/bvh.h"

namespace render {

// The lower level has a tree for each mesh, built once and refitted on the device if it deforms. The upper level is
// built again for each pose.
class TracedScene {
 public:
  // Blocks while it builds and uploads. `scene` must outlive it.
  explicit TracedScene(const GpuScene& scene);

  // Brings the trees to the frame's pose. Follows the frame's deformation, and ends with a barrier.
  void record_update(kit::Recorder& recorder, const FrameState& state);

  // As TraceBuffers in bvh.glsl.
  struct Addresses {
    VkDeviceAddress nodes, triangles, placements;
  };
  Addresses addresses() const { return {nodes_.address(), triangles_.address(), placements_.address()}; }

  // Whether any material is masked or blended.
  bool has_alpha() const { return has_alpha_; }

 private:
  // Instances that share a transform and a tree: first_instance + i * stride for each i below count.
  struct Group {
    uint32_t first_instance = 0, stride = 1, count = 0;
    bool deforms = false;
    uint32_t root = 0;
  };

  struct Trees;

  void find_groups();
  uint32_t add_tree(const Group& group, Trees& trees) const;
  void record_upper_level(const kit::Recorder& recorder, const Pose& pose) const;

  const GpuScene& scene_;
  std::vector<Group> groups_;
  bool has_alpha_ = false;
  kit::Buffer nodes_, triangles_, placements_;
  kit::Buffer refit_nodes_;                 // the indices of nodes that deform, from the deepest level up
  std::vector<uint32_t> refit_level_ends_;  // in refit_nodes_
  kit::ComputeShader refit_;
};

}  // namespace render
