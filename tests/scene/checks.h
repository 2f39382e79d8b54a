// What the tests of the scene readers share.
#pragma once

#include <gtest/gtest.h>

#include "render/scene/levels.h"
#include "render/scene/load.h"

namespace render {

inline Scene decode_text(const std::string& text, const std::string& path) {
  return decode_scene(std::as_bytes(std::span(text)), path);
}

inline void expect_near(const glm::vec3& value, const glm::vec3& expected, double tolerance = 1e-5) {
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(value[i], expected[i], tolerance) << "component " << i;
}

// The renderer trusts all this.
inline void expect_usable(const Scene& scene) {
  for (const uint32_t index : scene.indices) ASSERT_LT(index, scene.vertices.size());
  for (const Primitive& primitive : scene.primitives) ASSERT_LT(primitive.material, scene.materials.size());
  for (const Instance& instance : list_levels(scene).instances) {
    const Primitive& primitive = scene.primitives.at(instance.primitive);
    const Node& node = scene.nodes.at(instance.node);
    ASSERT_LE(primitive.target_count, node.weights.size());
    for (size_t i = 0; instance.skinned && i < size_t{primitive.vertex_count} * primitive.influences_per_vertex; ++i) {
      ASSERT_LT(scene.influences.at(primitive.first_influence + i).joint, scene.skins.at(*node.skin).joints.size());
    }
  }
  EXPECT_FALSE(world_bounds(scene, pose_at(scene, default_animations(scene), 1.5)).empty());
}

}  // namespace render
