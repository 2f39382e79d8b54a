// Poses a scene at a time, and lists what there is to draw.
#pragma once

#include "render/scene/scene.h"

namespace render {

// Shear is lost.
Trs decompose(const glm::mat4& matrix);

// All that an animation can change.
struct Pose {
  std::vector<glm::mat4> world_from_node;
  std::vector<std::vector<float>> weights;     // for each node, of its morph targets
  std::vector<std::vector<glm::mat4>> joints;  // for each skin, world_from_model of each joint

  bool operator==(const Pose&) const = default;
};

Pose rest_pose(const Scene& scene);

// Plays those of Scene::animations together, each in a loop of its own duration; where two drive one property, the
// later in the list wins. Without `loop`, each holds its ends.
Pose pose_at(const Scene& scene, std::span<const uint32_t> animations, double seconds, bool loop = true);

// What plays unless the user chooses: the first animation, and each later one that moves no node of those before it.
// So a character plays one clip, and independent objects all move.
std::vector<uint32_t> default_animations(const Scene& scene);

// One primitive at one place.
struct Instance {
  uint32_t node = 0;
  uint32_t primitive = 0;
  glm::mat4 node_from_model{1};
  bool skinned = false;
  bool morphed = false;

  bool deforms() const { return skinned || morphed; }
};

Instance make_instance(const Scene& scene, uint32_t node, uint32_t primitive);

// At full detail: by node, then by primitive, then by copy. The list is the same in every pose.
std::vector<Instance> list_instances(const Scene& scene);

// The identity for a skinned instance, whose joints lead straight to the world.
glm::mat4 world_from_model(const Instance& instance, const Pose& pose);

// The primitive's range of vertices, morphed and then skinned. world_from_model still applies.
std::vector<Vertex> deform(const Scene& scene, const Instance& instance, const Pose& pose);

Bounds world_bounds(const Scene& scene, const Pose& pose);

// The node's scale is dropped. A node that is scaled to nothing looks along -Z.
Camera place(const NodeCamera& camera, const Pose& pose);

struct LightPlace {
  glm::vec3 position;
  glm::vec3 direction;  // in which it shines; of length 1
};

LightPlace place(const Light& light, const Pose& pose);

}  // namespace render
