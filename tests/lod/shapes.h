// Small scenes for the tests of levels of detail.
#pragma once

#include <numbers>

#include "render/frames.h"
#include "render/scene/levels.h"
#include "render/scene/procedural.h"
#include "studio/bake/mesh/simplifier.h"

namespace render {

inline constexpr float kFullCircle = 2 * std::numbers::pi_v<float>;
inline const Material kRed{.base_color = {0.8F, 0.1F, 0.1F, 1}, .metallic = 0, .specular = 0};
inline const Material kBlue{.base_color = {0.1F, 0.2F, 0.8F, 1}, .metallic = 0, .specular = 0};

// A red ball of radius 1, with a small blue one at +X and above it. No turn or mirror leaves it the same.
inline Scene make_toy() {
  SceneBuilder shapes;
  shapes.sphere(shapes.add_material(kRed), vec3(0), 1);
  shapes.sphere(shapes.add_material(kBlue), {1, 0.7F, 0.3F}, 0.5F);
  return std::move(shapes).finish();
}

// A tube of radius 0.2 from y = 0 to 2. Its upper part follows a second joint, and a morph target swells its lower
// part.
inline Scene make_arm() {
  SceneBuilder shapes;
  shapes.tube(shapes.add_material(kRed), 0.2F, 40, [](float t) { return vec3(0, 2 * t, 0); });
  Scene scene = std::move(shapes).finish();
  scene.primitives[0].vertex_count = static_cast<uint32_t>(scene.vertices.size());
  scene.primitives[0].influences_per_vertex = 2;
  scene.primitives[0].target_count = 1;
  for (const Vertex& vertex : scene.vertices) {
    const vec3& at = vertex.position;
    const float upper = glm::smoothstep(1.0F, 1.4F, at.y);
    scene.influences.insert(scene.influences.end(), {{0, 1 - upper}, {1, upper}});
    scene.morph_deltas.push_back({vec3(at.x, 0, at.z) * std::max(1 - 4 * std::abs(at.y - 0.5F), 0.0F)});
  }
  scene.nodes.resize(3);
  scene.nodes[0].skin = 0;
  scene.nodes[0].weights = {0};
  scene.skins = {{{1, 2}, {glm::mat4(1), glm::mat4(1)}}};
  return scene;
}

inline Pose bent_arm(const Scene& arm, float radians, float swelling) {
  Pose pose = rest_pose(arm);
  pose.joints[0][1] = glm::rotate(moved({0, 1.2F, 0}), radians, {0, 0, 1}) * moved({0, -1.2F, 0});
  pose.weights[0] = {swelling};
  return pose;
}

inline studio::lod::Mesh simplified(const Scene& scene, float error) {
  return studio::lod::Simplifier(scene, studio::lod::gather(scene, scene.nodes[0].primitives)).simplify(error);
}

inline void add_simplified_level(Scene& scene, float error) {
  scene.nodes[0].levels.push_back({studio::lod::add_primitives(scene, simplified(scene, error)), error});
}

inline size_t count_triangles(const Scene& scene, std::span<const uint32_t> primitives) {
  size_t count = 0;
  for (const uint32_t index : primitives) count += scene.primitives[index].index_count / 3;
  return count;
}

}  // namespace render
