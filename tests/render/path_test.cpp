// The path tracer and traced ambient occlusion, on scenes whose right values are known.
#include <numbers>

#include "render/frames.h"
#include "render/path/bvh.h"
#include "render/path/light_tables.h"
#include "render/scene/load.h"
#include "render/scene/procedural.h"

namespace render {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;

// Returns the box of all that lies below, having checked that the node's own boxes are just that.
Bounds check_subtree(const Bvh& bvh, uint32_t link, std::span<const Bounds> boxes, std::vector<int>& visits) {
  Bounds all;
  const auto add = [&](const Bounds& box) { all = {glm::min(all.low, box.low), glm::max(all.high, box.high)}; };
  if (link >= kLeaf) {
    for (const uint32_t item : std::span(bvh.order).subspan(link & kLeafFirstMask, link >> kLeafCountShift & 7)) {
      ++visits.at(item);
      add(boxes[item]);
    }
    return all;
  }
  const BvhNode& node = bvh.nodes.at(link);
  BvhNode expected;
  for (int child = 0; child < 4; ++child) {
    const Bounds box = check_subtree(bvh, node.links[child], boxes, visits);
    expected.set_box(child, box);
    add(box);
  }
  EXPECT_EQ(node.planes, expected.planes);
  return all;
}

TEST(Bvh, HoldsEachItemOnceWithinItsDepth) {
  // Boxes that double in size would make a chain, and equal ones cannot be told apart.
  std::vector<Bounds> boxes(400, Bounds{vec3(0), vec3(1)});
  for (int i = 0; i < 100; ++i) boxes.push_back({vec3(std::ldexp(1.0F, i - 50)), vec3(std::ldexp(1.5F, i - 50))});
  boxes.emplace_back();
  const Bvh bvh = build_bvh(boxes, 2, 4);
  EXPECT_EQ(bvh.level_ends.size(), 4U);
  std::vector<int> visits(500);
  check_subtree(bvh, 0, boxes, visits);
  EXPECT_EQ(visits, std::vector(500, 1));
  EXPECT_EQ(build_bvh({}, 1, 4).nodes.at(0).links, glm::uvec4(kLeaf));
}

TEST(AliasTable, GivesEachEntryItsShare) {
  const std::vector<double> weights{0, 7, 1, 0, 0.5, 11.5};
  const std::vector<Choice> choices = make_choices(weights);
  std::vector<double> drawn(weights.size());
  for (size_t i = 0; i < choices.size(); ++i) {
    drawn[i] += choices[i].threshold / 6;
    drawn[choices[i].alias] += (1 - choices[i].threshold) / 6;
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    EXPECT_NEAR(drawn[i], weights[i] / 20, 1e-6);
    EXPECT_NEAR(choices[i].probability, weights[i] / 20, 1e-6);
  }
}

Material grey(float albedo) { return {.base_color = {albedo, albedo, albedo, 1}, .metallic = 0, .specular = 0}; }

// Turned to face -z.
const glm::mat4 kFlip = scaled({-1, 1, -1});

class Traced : public Frames {
 protected:
  static constexpr uint32_t kSide = 4;

  Traced() {
    settings.mode = Mode::Path;
    settings.samples = 64;
    light_evenly(1);
  }

  void add_light(Light light, const vec3& place) {
    light.node = static_cast<uint32_t>(scene.nodes.size());
    scene.nodes.push_back({{}, moved(place)});
    scene.lights.push_back(light);
  }

  // A row of cells of one metre along x, square on.
  void trace_cells(uint32_t cells) {
    const vec3 middle(static_cast<float>(cells - 1) / 2, 0, 0);
    draw({cells * kSide, kSide}, parallel_camera(middle + vec3(0, 0, 5), middle, 0.5F));
  }

  // A speck of the plane z = 0, from below anything that hangs over it.
  static Camera over_origin() { return parallel_camera({0, 0, 0.01F}, vec3(0), 0.001F); }
  void trace_origin() { draw({kSide, kSide}, over_origin()); }

  float mean(size_t cell = 0, const char* image = "radiance", size_t channel = 0) const {
    const Pixels pixels = read(image);
    float sum = 0;
    for (size_t y = 0; y < kSide; ++y) {
      for (size_t x = 0; x < kSide; ++x)
        sum += pixels.rgba.at((y * pixels.extent.width + cell * kSide + x) * 4 + channel);
    }
    return sum / (kSide * kSide);
  }
};

TEST_F(Traced, WhiteSpheresVanishInAFurnace) {
  SceneBuilder shapes;
  uint32_t cells = 0;
  for (const float metallic : {0.0F, 1.0F}) {
    for (const float roughness : {0.0F, 0.25F, 0.5F, 1.0F}) {
      shapes.sphere(shapes.add_material({.metallic = metallic, .roughness = roughness}), {cells++, 0, 0}, 0.5F);
    }
  }
  scene = std::move(shapes).finish();
  settings.samples = 256;
  settings.background = false;  // so that only the spheres count
  trace_cells(cells);
  for (uint32_t cell = 0; cell < cells; ++cell) {
    const float coverage = mean(cell, "radiance", 3);
    EXPECT_NEAR(coverage, kPi / 4, 0.03);
    EXPECT_NEAR(mean(cell) / coverage, 1, 0.02) << cell;
  }
}

TEST_F(Traced, SteepNormalMapsLoseNoLight) {
  const std::vector<float> steep{0.9F, 0.5F, 0.8F, 1};
  add_square(textured(kNormalMap, 1, steep, kMatte));
  add_square(textured(kNormalMap, 1, steep, {.roughness = 0}), moved({1, 0, 0}));
  trace_cells(2);
  EXPECT_NEAR(mean(0), 1, 0.02);
  EXPECT_NEAR(mean(1), 1, 0.02);
}

TEST_F(Traced, AGlowingRoomAddsUpItsBounces) {
  Material wall = grey(0.5F);
  wall.emissive = vec3(1);
  wall.double_sided = true;
  SceneBuilder shapes;
  shapes.box(shapes.add_material(wall), {-1, -2, -1}, {3, 1, 6});
  scene = std::move(shapes).finish();
  light_evenly(99);
  for (const auto& [bounces, expected] : {std::pair{0U, 1.0}, {1U, 1.5}, {30U, 2.0}}) {
    settings.bounces = bounces;
    trace_cells(1);
    EXPECT_NEAR(mean(), expected, 0.015 * expected) << bounces;
  }
}

TEST_F(Traced, AnEmitterLightsByItsFormFactorFromItsFrontAlone) {
  // From the centre of the floor, a square of side 2 at height 1 covers this share of the sky.
  const float covered = 4 / kPi * std::sqrt(0.5F) * std::atan(std::sqrt(0.5F));
  const Material lamp = textured(kEmissiveMap, 2, {1, 1, 1, 1, 0, 0, 0, 1}, glowing(vec3(6)));
  Material veil = lamp;
  veil.blend = true;
  veil.base_color.a = 0.25F;
  add_square(grey(0.5F));
  add_square(lamp);
  settings.samples = 128;
  for (const auto& [material, turn, expected] : {std::tuple{lamp, kFlip, 3 * covered + (1 - covered)},
                                                 {lamp, glm::mat4(1), 1 - covered},
                                                 {veil, kFlip, 0.75F * covered + (1 - covered / 4)}}) {
    scene.materials[1] = material;
    scene.nodes[1].parent_from_node = moved({0, 0, 1}) * scaled({-2, 2, 2}) * turn;
    trace_origin();
    EXPECT_NEAR(2 * mean() / expected, 1, 0.03) << expected;
  }
}

TEST_F(Traced, APatchOfSkyTurnsWithTheEnvironment) {
  Panorama sky{64, 32, std::vector(size_t{64} * 32, vec3(0))};
  vec3 flux(0);
  for (uint32_t y = 8; y < 13; ++y) {
    for (uint32_t x = 34; x < 39; ++x) flux += (sky.at(x, y) = vec3(50)) * sky.solid_angle(y) * sky.direction(x, y);
  }
  environment = Environment{.sky = sky};
  settings.environment_rotation = -1;
  settings.samples = 256;
  add_square(kMatte);
  trace_origin();
  EXPECT_NEAR(mean() * kPi / (flux.z * std::cos(1.0F) + flux.x * std::sin(1.0F)), 1, 0.04);
}

TEST_F(Traced, LightsFollowTheirFormulasAndCastShadows) {
  light_evenly(0);
  environment->sun = {{0, 0.6F, 0.8F}, vec3(1)};
  add_square(kMatte);
  add_square(grey(0), moved({-1, 0, 1}) * scaled(vec3(0.2F)));
  add_light({.type = LightType::Spot, .intensity = 4, .inner_cone = 0.1F}, {0, 0, 2});
  add_light({.type = LightType::Spot, .intensity = 9, .outer_cone = 0.1F}, {1, 0, 1});  // aimed past
  add_light({.intensity = 4}, {-2, 0, 2});                                              // hidden
  for (int i = 0; i < 40; ++i) add_light({.intensity = 0.02F, .range = 2.0F}, {0, 0, 1});
  trace_origin();
  EXPECT_NEAR(mean() * kPi, 0.8 + 1 + 0.8 * (1 - 1.0 / 16), 0.03);
}

TEST_F(Traced, SunAndSkyTogetherGiveTheSumOfEach) {
  // A mirror shows the floor, so that the floor is the second surface of each path, where one shadow ray serves both.
  environment->sun = {glm::normalize(vec3(1, 0, 1)), vec3(kPi)};
  add_square(grey(0.5F));
  add_square({.roughness = 0}, moved({0, 0, 2}) * scaled(vec3(0.01F)) * kFlip);
  settings.samples = 128;
  draw({kSide, kSide}, parallel_camera({0, 0, 1}, {0, 0, 2}, 0.001F));
  EXPECT_NEAR(mean(), 0.5 * (1 + std::sqrt(0.5)), 0.02);
}

TEST_F(Traced, AMirrorShowsTheSunWithAllItsLight) {
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(2), 0.1F};
  add_square({.roughness = 0});
  trace_origin();
  EXPECT_NEAR(mean() * kPi * std::pow(std::sin(0.1), 2), 2, 0.02);
}

TEST_F(Traced, RaysPassWhatTheRasteriserLeavesOut) {
  const auto black = [](float alpha, float cutoff, bool blend) {
    return Material{.base_color = {0, 0, 0, alpha}, .alpha_cutoff = cutoff, .blend = blend, .unlit = true};
  };
  add_square(black(0.4F, 0.5F, false));
  add_square(black(0.6F, 0.5F, false), moved({1, 0, 0}));
  add_square(black(0.3F, 0, true), moved({2, 0, 0}));
  add_square(black(0, 0, false), moved({3, 0, 0}) * scaled({-1, 1, 1}));
  add_square(black(1, 0, false), moved({4, 0, 0}) * kFlip);
  add_square({.base_color = {0.25F, 0, 0, 1}, .unlit = true}, moved({5, 0, 0}));
  add_square(black(1, 0, false), moved({6, 0, 0}) * scaled(vec3(0)));
  trace_cells(7);
  const std::array expected{1.0, 0.0, 0.7, 0.0, 1.0, 0.25, 1.0};
  for (size_t cell = 0; cell < expected.size(); ++cell) {
    EXPECT_NEAR(mean(cell), expected[cell], cell == 2 ? 0.04 : 1e-3) << cell;
  }
}

TEST_F(Traced, NoSurfaceShadesItselfAtAnyScaleOrPlace) {
  settings.samples = 8;
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(kPi)};
  for (Vertex& vertex : add_square(kMatte)) vertex.normal = {};
  const glm::mat4 turn = glm::rotate(glm::mat4(1), kPi / 3, vec3(0.6F, 0.8F, 0));
  for (const auto& [scale, place] : {std::pair{1e-4F, vec3(0)}, {1e6F, vec3(0)}, {1.0F, vec3(3e4F, 0, -2e4F)}}) {
    scene.nodes[0].parent_from_node = moved(place) * turn * scaled(vec3(50, 50, 0) * scale);  // flattened
    draw({kSide, kSide}, parallel_camera(place + vec3(0, 0, 5 * scale), place, scale));
    EXPECT_NEAR(mean(), 0.5, 0.003) << scale;
  }
}

TEST_F(Traced, OcclusionConvergesToTheOpenShare) {
  // Under a ceiling at height 1, rays of length 2 are clear within 30 degrees of the floor: a quarter, by cosine.
  add_square(kMatte);
  add_square(kMatte, moved({0, 0, 1}) * scaled(vec3(10)));
  settings = {.shadows = false, .ao = Ao::Traced, .ao_radius = 2};
  trace_origin();
  const Pixels noisy = read("ao");
  for (size_t i = 0; i < noisy.size(); ++i) EXPECT_TRUE(noisy[i].r == 0 || noisy[i].r == 1) << "one ray by default";
  for (const auto& [mode, samples, rays] : {std::tuple{Mode::Raster, 1U, 64U}, {Mode::Path, 16U, 4U}}) {
    settings.mode = mode;
    settings.samples = samples;
    settings.ao_rays = rays;
    trace_origin();
    EXPECT_NEAR(mean(0, "ao"), 0.25, 0.005);
  }
}

TEST_F(Traced, FramesAddUpUntilSomethingMoves) {
  light_evenly(0);
  add_square(kMatte);
  add_square(glowing(vec3(1)), moved({1, 0, 1}) * kFlip);
  settings.samples = 4;
  settings.progressive = true;
  start({kSide, kSide});
  Shot shot{over_origin(), rest_pose(scene)};
  const auto error_after = [&](int frames) {
    constexpr float kFormFactor = 0.08436F;
    while (frames-- > 0) renderer->render(shot);
    const Pixels light = read("radiance");
    float sum = 0;
    for (size_t i = 0; i < light.size(); ++i) sum += std::abs(light[i].r - kFormFactor);
    return sum;
  };
  const float first = error_after(1);
  EXPECT_LT(error_after(15), first / 4) << "better than independent samples would do";
  shot.pose.world_from_node[1] = moved({1, 0, -1}) * kFlip;
  renderer->render(shot);
  EXPECT_EQ(mean(), 0);
}

TEST_F(Traced, FirstHitsAreTheRasterisersInEveryPose) {
  const char* data = std::getenv("TENSORPASS_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  const auto second_frame = [&](Mode mode) {
    settings = {.mode = mode, .bounces = 0, .shadows = false};
    start({48, 32});
    for (const double seconds : {0.1, 0.8}) {
      renderer->render({choose_camera(scene, 1.5F), pose_at(scene, default_animations(scene), seconds)});
    }
    return std::array{read("depth"), read("albedo"), read("normal"), read("motion")};
  };
  for (const char* name : {"Fox.glb", "AnimatedMorphCube.glb", "InterpolationTest.glb", "NegativeScaleTest.glb"}) {
    scene = load_scene(data + std::string("/scenes/") + name);
    for (Node& node : scene.nodes) {
      if (!node.skin) node.instances = {glm::mat4(1), moved(vec3(0.013F)) * scaled({0.5F, 1.5F, -1})};
    }
    const std::array expected = second_frame(Mode::Raster);
    const std::array traced = second_frame(Mode::Path);
    int covered = 0;
    int different = 0;
    for (size_t i = 0; i < traced[0].size(); ++i) {
      const auto gap = [&](size_t image) { return glm::distance(traced[image][i], expected[image][i]); };
      covered += expected[0][i].x > 0 ? 1 : 0;
      different += gap(0) > 1e-3 * expected[0][i].x || std::max({gap(1), gap(2), gap(3)}) > 0.02 ? 1 : 0;
    }
    EXPECT_GT(covered, 60) << name;
    EXPECT_LE(different, covered / 30) << name;
  }
}

}  // namespace
}  // namespace render
