// Whole scenes that are written as glTF and read back.
#include "studio/bake/gltf/export.h"

#include <algorithm>
#include <cstdlib>

#include "scene/checks.h"

namespace render {
namespace {

Scene round_trip(const Scene& scene) { return decode_scene(studio::export_scene(scene).encode(), "exported.glb"); }

// The order of nodes and of vertices may change, so this sums over the corners of all triangles.
glm::dvec3 mean_corner(const Scene& scene, double seconds) {
  const Pose pose = pose_at(scene, default_animations(scene), seconds);
  glm::dvec3 sum(0);
  double count = 0;
  for (const Instance& instance : list_instances(scene)) {
    const Primitive& primitive = scene.primitives[instance.primitive];
    const glm::mat4 transform = world_from_model(instance, pose);
    const std::vector<Vertex> deformed = instance.deforms() ? deform(scene, instance, pose) : std::vector<Vertex>();
    for (const uint32_t index : std::span(scene.indices).subspan(primitive.first_index, primitive.index_count)) {
      const Vertex& vertex = instance.deforms() ? deformed[index - primitive.first_vertex] : scene.vertices[index];
      sum += glm::abs(glm::vec3(transform * glm::vec4(vertex.position, 1)));
      ++count;
    }
  }
  return sum / count;
}

void expect_same_scene(const Scene& scene, const Scene& again) {
  for (const double seconds : {0.0, 0.4}) {
    const glm::dvec3 mean = mean_corner(scene, seconds);
    expect_near(mean_corner(again, seconds), mean, 1e-5 * glm::length(mean));
  }
  EXPECT_EQ(again.copyright, scene.copyright);
  EXPECT_EQ(again.animations.size(), scene.animations.size());
  EXPECT_EQ(again.lights.size(), scene.lights.size());
  EXPECT_EQ(again.lighting.sun, scene.lighting.sun);
  EXPECT_EQ(again.lighting.horizon, scene.lighting.horizon);
  ASSERT_EQ(again.camera.has_value(), scene.camera.has_value());
  if (!scene.camera) return;
  EXPECT_EQ(again.camera->vertical_fov, scene.camera->vertical_fov);
  for (int axis = 0; axis < 4; ++axis) {
    expect_near(again.camera->world_from_camera[axis], scene.camera->world_from_camera[axis], 1e-4);
  }
}

TEST(Export, KeepsTheBuiltInScenes) {
  for (const char* name : {"builtin:courtyard", "builtin:clutter"}) {
    Scene scene = load_scene(name);
    for (kit::Image& image : scene.images) image = kit::make_image(1, 1, 3, kit::SampleType::U8);  // PNG is slow
    expect_same_scene(scene, round_trip(scene));
  }
}

TEST(Export, KeepsSkinsMorphsAndAnimations) {
  const char* data = std::getenv("TENSORPASS_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  for (const char* name : {"RiggedFigure.glb", "AnimatedMorphCube.glb", "InterpolationTest.glb"}) {
    const Scene scene = load_scene(std::string(data) + "/scenes/" + name);
    EXPECT_NE(mean_corner(scene, 0.4), mean_corner(scene, 0)) << name;
    expect_same_scene(scene, round_trip(scene));
  }
}

TEST(Export, KeepsLightsAndCopies) {
  Scene scene = decode_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3", "triangle.obj");
  scene.nodes.back().instances = {Trs{.translation = {1, 2, 3}}.matrix(), Trs{.scale = {-2, 1, 3}}.matrix()};
  scene.lights = {{.type = LightType::Spot, .color = {4, 2, 1}, .intensity = 3, .range = 5, .inner_cone = 0.2F}};
  scene.lighting.sun = glm::vec3(0);
  const Scene again = round_trip(scene);
  expect_same_scene(scene, again);
  const Light& light = again.lights.at(0);
  expect_near(light.color * light.intensity, {12, 6, 3});
  EXPECT_EQ(light.range, 5);
  EXPECT_EQ(light.inner_cone, 0.2F);
}

}  // namespace
}  // namespace render
