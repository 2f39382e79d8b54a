// Materials and light, on scenes whose right values are known.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "frames.h"

namespace render {
namespace {

const glm::mat4 kMirror = scaled({-1, 1, 1});
const glm::mat4 kTurnAway = scaled({-1, 1, -1});

// A row of squares, seen square on from z = 5 with kSide pixels to each.
class Board : public Frames {
 protected:
  static constexpr uint32_t kSide = 8;

  std::span<Vertex> add(const Material& material, const glm::mat4& transform = glm::mat4(1)) {
    return add_square(material, moved(vec3(squares++, 0, 0)) * transform);
  }

  void draw_board() {
    const float middle = static_cast<float>(squares - 1) / 2;
    draw({squares * kSide, kSide}, parallel_camera({middle, 0, 5}, {middle, 0, 0}, 0.5F));
  }

  void add_light(Light light, const vec3& position) {
    light.node = static_cast<uint32_t>(scene.nodes.size());
    scene.nodes.push_back({.parent_from_node = moved(position)});
    scene.lights.push_back(light);
  }

  vec3 at(const char* image, size_t square, size_t x = 4, size_t y = 4) const {
    return read(image).at(square * kSide + x, y);
  }

  uint32_t squares = 0;
};

TEST_F(Board, MirroredNodesAreVisibleAndEquallyBright) {
  for (const bool double_sided : {false, true}) {
    for (const glm::mat4& transform : {glm::mat4(1), kMirror, kTurnAway}) {
      add({.metallic = 0, .double_sided = double_sided}, transform);
    }
  }
  for (Vertex& vertex : add({.metallic = 0}, kMirror)) vertex.normal = {};
  draw_board();
  EXPECT_GT(at("color", 0).g, 0.5F);
  for (const size_t square : {0, 1, 3, 4, 5, 6}) {
    EXPECT_TRUE(near(at("normal", square), {0, 0, 1})) << square;
    EXPECT_TRUE(near(at("color", square), at("color", 0))) << square;
    EXPECT_NEAR(at("depth", square).x, 5, 1e-4) << square;
  }
  EXPECT_EQ(at("depth", 2).x, 0) << "the back of a single-sided square is not drawn";
  EXPECT_EQ(at("normal", 2), vec3(0));
}

TEST_F(Board, TexturesAreUprightDecodedAndFiltered) {
  constexpr float kGrey = 188.0F / 255;  // 0.503 as light
  const Material corners = textured(kBaseColorMap, 2, {1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 0, kGrey, kGrey, kGrey, 1});
  add(corners);
  Material masked = corners;
  masked.alpha_cutoff = 0.5F;
  add(masked);
  Material tiny = corners;
  tiny.textures[kBaseColorMap]->uv_transform = glm::mat3x2(64.3F);
  add(tiny);
  Material second_set = corners;
  second_set.textures[kBaseColorMap]->uv_set = 1;
  second_set.base_color = {1, 1, 0.5F, 1};
  for (Vertex& vertex : add(second_set)) {
    vertex.uv1 = {0.75F, 0.75F};
    vertex.color = {0.25F, 1, 1, 1};
  }
  draw_board();
  EXPECT_TRUE(near(at("albedo", 0, 1, 1), {1, 0, 0}));
  EXPECT_TRUE(near(at("albedo", 0, 1, 6), {0, 0, 1})) << "an opaque material ignores alpha";
  EXPECT_TRUE(near(at("albedo", 0, 6, 6), vec3(0.503F)));
  EXPECT_EQ(at("depth", 1, 1, 6).x, 0);
  EXPECT_TRUE(near(at("albedo", 1, 6, 1), {0, 1, 0}));
  EXPECT_TRUE(near(at("albedo", 2), vec3(1.503F / 4), 0.01F)) << "mipmaps average light";
  EXPECT_TRUE(near(at("albedo", 3, 1, 1), 0.503F * vec3(0.25F, 1, 0.5F)));
}

TEST_F(Board, SamplersWrapAndFilterAnisotropically) {
  for (const Wrap wrap : {Wrap::Repeat, Wrap::Mirror, Wrap::Clamp}) {
    Material material = textured(kBaseColorMap, 2, {0, 0, 0, 1, 1, 1, 1, 1});
    material.textures[kBaseColorMap]->sampler.wrap_u = wrap;
    material.textures[kBaseColorMap]->uv_transform[2] = {1, 0};
    add(material);
  }
  // Columns of one texel to a pixel stay sharp, while eight rows to a pixel are averaged.
  std::vector<float> stripes;
  for (int i = 0; i < 64; ++i) stripes.insert(stripes.end(), {i % 2 == 0 ? 0.0F : 1, i < 32 ? 0.0F : 1, 0, 1});
  Material squeezed = textured(kBaseColorMap, 8, stripes);
  squeezed.textures[kBaseColorMap]->sampler = {};
  squeezed.textures[kBaseColorMap]->uv_transform[1] = {0, 8};
  add(squeezed);
  draw_board();
  const auto halves = [&](size_t square) { return glm::vec2(at("albedo", square, 1).r, at("albedo", square, 6).r); };
  EXPECT_EQ(halves(0), glm::vec2(0, 1));
  EXPECT_EQ(halves(1), glm::vec2(1, 0));
  EXPECT_EQ(halves(2), glm::vec2(1, 1));
  EXPECT_TRUE(near(at("albedo", 3, 2), {0, 0.5F, 0}, 0.02F));
  EXPECT_TRUE(near(at("albedo", 3, 3), {1, 0.5F, 0}, 0.02F));
}

TEST_F(Board, NormalMapsPointRightAndUpWithOrWithoutTangents) {
  const vec3 tilt(0.48F, 0.6F, 0.64F);
  const Material bumpy = textured(kNormalMap, 1, {0.74F, 0.8F, 0.82F, 1}, {.double_sided = true});
  for (const glm::mat4& transform : {glm::mat4(1), kMirror, kTurnAway}) {
    add(bumpy, transform);
    for (Vertex& vertex : add(bumpy, transform)) vertex.tangent = {1, 0, 0, 1};
  }
  draw_board();
  const std::array expected{tilt, tilt * vec3(-1, 1, 1), tilt * vec3(1, -1, 1)};
  for (size_t square = 0; square < 6; ++square) {
    EXPECT_TRUE(near(at("normal", square), expected[square / 2], 0.01F)) << square;
  }
}

TEST_F(Board, OcclusionEmissionAndUnlitMaterials) {
  light_evenly(0.5F);
  add(textured(kOcclusionMap, 1, {0.2F, 1, 1, 1}, {.metallic = 0, .occlusion_strength = 0.5F}));
  add(textured(kEmissiveMap, 1, {1, 0, 1, 1}, glowing({8, 8, 2})));
  add({.base_color = {0.25F, 0.5F, 1, 1}, .unlit = true});
  add(textured(kMetallicRoughnessMap, 1, {0, 0.6F, 0.4F, 1}, {.metallic = 0.5F}));
  draw_board();
  EXPECT_TRUE(near(at("radiance", 0), vec3(0.3F)));
  EXPECT_TRUE(near(at("radiance", 1), {8, 0, 2}));
  EXPECT_TRUE(near(at("emission", 1), {8, 0, 2}));
  EXPECT_TRUE(near(at("radiance", 2), {0.25F, 0.5F, 1}));
  EXPECT_TRUE(near(at("material", 3), {1, 0.6F, 0.2F}));
}

TEST_F(Board, BlendedSurfacesAreLitAndLaidOverFromBackToFront) {
  light_evenly(1);
  settings.background = false;
  const auto veil = [](const vec3& color) {
    return Material{.base_color = {color, 0.5F}, .metallic = 0, .specular = 0, .blend = true};
  };
  add(glowing({0, 0, 1}));
  add_square(veil({1, 0, 0}), moved({0, 0, 2}));
  add_square(veil({0, 1, 0}), moved({0, 0, 1}) * kMirror);
  add_square(veil({1, 1, 1}), moved({0, 0, -1}));  // hidden
  add({.base_color = {1, 0, 1, 1}, .metallic = 0, .specular = 0, .blend = true});
  add(veil({1, 1, 0}));
  draw_board();
  EXPECT_TRUE(near(at("radiance", 0), {0.5F, 0.25F, 0.25F}));
  EXPECT_NEAR(at("depth", 0).x, 5, 1e-4);
  EXPECT_TRUE(near(at("radiance", 1), {1, 0, 1}));
  EXPECT_NEAR(at("depth", 1).x, 5, 1e-4) << "where it is opaque, it is solid";
  EXPECT_TRUE(near(at("radiance", 2), {0.5F, 0.5F, 0}));
  EXPECT_EQ(read("radiance").rgba.back(), 0.5F) << "with no background, alpha is coverage";
}

TEST_F(Board, TheWhiteFurnaceHolds) {
  light_evenly(1);
  for (const float metallic : {0.0F, 0.5F, 1.0F}) {
    for (int step = 0; step <= 10; ++step) {
      // The normals fan out from square on to grazing.
      for (Vertex& vertex : add({.metallic = metallic, .roughness = static_cast<float>(step) / 10})) {
        vertex.normal = vertex.uv0.x == 0 ? vec3(0, 0, 1) : vec3(1, 0, 0);
      }
    }
  }
  draw_board();
  const Pixels radiance = read("radiance");
  for (size_t i = 0; i < radiance.size(); ++i) ASSERT_TRUE(near(radiance[i], vec3(1), 0.02F)) << i;
}

// Image-based light conserves energy by construction. Here the lobes themselves are summed, over a dome of lights.
TEST_F(Board, TheWhiteFurnaceHoldsForLightsToo) {
  constexpr int kLights = 1500;
  light_evenly(0);
  settings.shadows = false;
  for (int i = 0; i < kLights; ++i) {
    const float z = 1 - 2 * (static_cast<float>(i) + 0.5F) / kLights;
    const float turn = 2.3999632F * static_cast<float>(i);
    add_light({.type = LightType::Directional, .intensity = 4 * std::numbers::pi_v<float> / kLights}, {});
    scene.nodes.back().parent_from_node =
        look_at({std::sqrt(1 - z * z) * glm::vec2(std::cos(turn), std::sin(turn)), z}, {}).world_from_camera;
  }
  for (const float metallic : {0.0F, 1.0F}) {
    for (const float roughness : {0.4F, 0.7F, 1.0F}) {
      for (const float sine : {0.0F, 0.6F, 0.95F}) {
        for (Vertex& vertex : add({.metallic = metallic, .roughness = roughness})) {
          vertex.normal = {sine, 0, std::sqrt(1 - sine * sine)};
        }
      }
    }
  }
  draw_board();
  for (size_t square = 0; square < squares; ++square)
    EXPECT_TRUE(near(at("radiance", square), vec3(1), 0.02F)) << square;
}

TEST_F(Board, SunlightFollowsTheGltfModelAndCastsShadows) {
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(std::numbers::pi_v<float>), 0};
  add({.base_color = {0.5F, 0.25F, 0, 1}, .metallic = 0, .specular = 0});
  add({.base_color = {1, 0.5F, 0, 1}, .roughness = 0.2F});
  add(kMatte);
  // Behind the camera, with its right half cut away: it shades the left half of the square before it.
  add_square(textured(kBaseColorMap, 2, {1, 1, 1, 1, 1, 1, 1, 0}, {.alpha_cutoff = 0.5F}), moved({2, 0, 6}));
  draw_board();
  EXPECT_TRUE(near(at("radiance", 0), {0.5F, 0.25F, 0}));
  // Lit and seen square on, a smooth metal gives F0 / (4 roughness^4).
  EXPECT_TRUE(near(at("radiance", 1) * 4.0F * std::pow(0.2F, 4.0F), {1, 0.5F, 0}));
  EXPECT_TRUE(near(at("radiance", 2, 1), vec3(0)));
  EXPECT_TRUE(near(at("radiance", 2, 6), vec3(1)));
}

TEST_F(Board, MasksKeepTheirCoverageAndTheirShadowsFromAfar) {
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(std::numbers::pi_v<float>), 0};
  for (const float cover : {0.25F, 0.75F}) {
    std::vector<float> bars;
    for (int i = 0; i < 4; ++i) bars.insert(bars.end(), {1, 1, 1, static_cast<float>(i) < 4 * cover ? 1.0F : 0});
    Material fence = textured(kBaseColorMap, 4, bars, {.alpha_cutoff = 0.5F});
    fence.textures[kBaseColorMap]->uv_transform = glm::mat3x2(kSide * 40.382F);
    add(fence);
    add_square(fence, moved(vec3(squares, 0, 6)));  // behind the camera
    add(kMatte);
  }
  for (const uint32_t samples : {1, 16}) {
    settings.samples = samples;
    draw_board();
    const auto mean = [&](const char* image, size_t square) {
      const Pixels pixels = read(image);
      float sum = 0;
      for (size_t i = 0; i < size_t{kSide} * kSide; ++i) sum += pixels.at(square * kSide + i % kSide, i / kSide).r;
      return sum / (kSide * kSide);
    };
    EXPECT_NEAR(mean("albedo", 0), 0.25, 0.13) << samples;
    EXPECT_NEAR(mean("radiance", 1), 0.75, 0.13) << samples;
    EXPECT_NEAR(mean("albedo", 2), 0.75, 0.13) << samples;
    EXPECT_NEAR(mean("radiance", 3), 0.25, 0.13) << samples;
  }
}

TEST_F(Frames, AVastGroundDoesNotShadowItself) {
  light_evenly(0);
  environment->sun = {{0.48F, 0.6F, 0.64F}, vec3(std::numbers::pi_v<float> / 0.64F), 0};
  add_square(kMatte, scaled(vec3(2e5F)));
  draw({32, 32}, look_at({0, -0.1F, 0.3F}, {0, 0, 0}));
  const Pixels radiance = read("radiance");
  for (size_t i = 0; i < radiance.size(); ++i) ASSERT_TRUE(near(radiance[i], vec3(1))) << i;
}

TEST_F(Board, PunctualLightsFallOffAndCastShadows) {
  light_evenly(0);
  for (int i = 0; i < 5; ++i) add(kMatte);
  const vec3 pixel(0.0625F, -0.0625F, 0);  // of a square's middle
  add_light({.color = {1, 0, 0}, .intensity = 4 * std::numbers::pi_v<float>}, pixel + vec3(0, 0, 2));
  add_light({.color = {0, 1, 0}, .intensity = 4 * std::numbers::pi_v<float>, .range = 2.5F}, pixel + vec3(0, 0, 2));
  add_light({.type = LightType::Spot,
             .color = {0, 0, 1},
             .intensity = std::numbers::pi_v<float>,
             .inner_cone = 0.1F,
             .outer_cone = 0.9F},
            pixel + vec3(0, 0, 1));
  add_square(kMatte, moved({1.5F, 0, 1}) * scaled(vec3(0.4F)));  // shades the fourth square
  add_square(kMatte, moved({2, 0, 1}) * kTurnAway);              // shows the light its back, which is not there
  draw_board();
  EXPECT_TRUE(near(at("radiance", 0), {1, 1 - std::pow(0.8F, 4.0F), 1}));
  const float cone = (std::sqrt(0.5F) - std::cos(0.9F)) / (std::cos(0.1F) - std::cos(0.9F));
  EXPECT_NEAR(at("radiance", 1).b, cone * cone / std::pow(2.0F, 1.5F), 1e-3);
  EXPECT_TRUE(near(at("radiance", 2), {std::pow(0.5F, 1.5F), 0, 0}));
  EXPECT_TRUE(near(at("radiance", 3), vec3(0)));
  EXPECT_TRUE(near(at("radiance", 4), {std::pow(0.2F, 1.5F), 0, 0}));
}

TEST_F(Frames, APenumbraGrowsWithTheBlockersDistance) {
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(std::numbers::pi_v<float>), 0.05F};
  settings.samples = 9;
  add_square(kMatte, scaled({2, 2, 1}));
  // Each one's left edge is at x = 0. They are behind the camera.
  add_square(kMatte, moved({0.5F, 0.5F, 1}));
  add_square(kMatte, moved({0.5F, -0.5F, 3}));
  draw({100, 100}, parallel_camera({0, 0, 0.5F}, {}, 0.5F));
  const Pixels radiance = read("radiance");
  const auto width = [&](size_t y) {
    int pixels = 0;
    for (size_t x = 0; x < 100; ++x) pixels += radiance.at(x, y).r > 0.1F && radiance.at(x, y).r < 0.9F ? 1 : 0;
    return pixels / 100.0;
  };
  // A tenth of a disc lies beyond 0.687 of its radius.
  EXPECT_NEAR(width(10), 2 * 0.687 * 0.05, 0.025);
  EXPECT_NEAR(width(90), 2 * 0.687 * 0.15, 0.04);
}

Panorama make_panorama(uint32_t width, const std::function<vec3(const vec3&)>& radiance) {
  Panorama panorama{width, width / 2};
  for (uint32_t i = 0; i < width * width / 2; ++i)
    panorama.texels.push_back(radiance(panorama.direction(i % width, i / width)));
  return panorama;
}

TEST_F(Board, AnEnvironmentLightsFromTheRightSideAndTurns) {
  environment = make_environment(make_panorama(64, [](const vec3& direction) { return 1.0F + direction; }));
  const std::array normals{vec3(0, 0, 1), vec3(0.6F, 0, 0.8F), vec3(0, 1, 0), vec3(0, -0.8F, 0.6F)};
  for (const vec3& normal : normals) {
    for (Vertex& vertex : add(kMatte)) vertex.normal = normal;
  }
  for (Vertex& vertex : add({.roughness = 0})) vertex.normal = glm::normalize(vec3(-1, 0, 1));
  ++squares;
  draw_board();
  for (size_t i = 0; i < normals.size(); ++i)
    EXPECT_TRUE(near(at("radiance", i), 1.0F + normals[i] * (2.0F / 3), 0.01F)) << i;
  EXPECT_TRUE(near(at("radiance", 4), {0, 1, 1}, 0.01F)) << "a mirror";
  EXPECT_TRUE(near(at("radiance", 5), {1, 1, 0}, 0.01F)) << "the background";

  settings.environment_rotation = std::numbers::pi_v<float> / 2;  // takes +X to -Z
  settings.environment_intensity = 2;
  draw_board();
  EXPECT_TRUE(near(at("radiance", 5), {4, 2, 2}, 0.02F));
}

TEST_F(Board, AProbeLightsAsTheSameEnvironmentWould) {
  for (Vertex& vertex : add(kMatte)) vertex.normal = {0.48F, 0.6F, 0.64F};
  draw_board();
  ProbeLight probe{.sun = {{0, 0, 1}, vec3(std::numbers::pi_v<float>)}};
  probe.harmonics[0] = vec3(std::sqrt(4 * std::numbers::pi_v<float>));
  for (const int axis : {0, 1, 2})
    probe.harmonics[1 + (axis + 2) % 3][axis] = std::sqrt(4 * std::numbers::pi_v<float> / 3);
  renderer->render({parallel_camera({0, 0, 5}, {}, 0.5F), {}, probe});
  EXPECT_TRUE(near(at("radiance", 0), 1.64F + vec3(0.48F, 0.6F, 0.64F) * (2.0F / 3)));
}

TEST_F(Board, AHardSunBecomesALightAndMakesNoFireflies) {
  Panorama sky = make_panorama(256, [](const vec3&) { return vec3(0.25F); });
  sky.at(180, 40) = vec3(20000);
  const vec3 to_sun = sky.direction(180, 40);
  const float irradiance = 20000 * sky.solid_angle(40);
  environment = make_environment(sky);
  EXPECT_TRUE(near(environment->sun.direction, to_sun, 1e-4F));
  EXPECT_TRUE(near(environment->sun.irradiance / irradiance, vec3(1)));

  add(kMatte);
  add({.roughness = 0.5F}).front().normal = to_sun;
  draw({128, 64}, parallel_camera({0.5F, 0, 5}, {0.5F, 0, 0}, 0.5F));
  const Pixels radiance = read("radiance");
  EXPECT_TRUE(near(radiance.at(32, 32), vec3(0.25F + irradiance * to_sun.z / std::numbers::pi_v<float>), 0.02F));
  for (size_t x = 67; x < 126; ++x) {
    for (size_t y = 0; y < 64; ++y) {
      ASSERT_LT(radiance.at(x, y).r, 1.05F * std::max(radiance.at(x - 1, y).r, radiance.at(x + 1, y).r));
    }
  }
}

TEST(Panoramas, BadValuesAreMendedAndLightIsKept) {
  const float infinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(make_environment(Panorama{1, 1, {vec3(-1, infinity, std::nanf(""))}}).sky.texels[0], vec3(0, 65504, 0));
  const Panorama window = make_panorama(100, [](const vec3& to) { return vec3(to.y > 0.8F ? 50 : 0.1F); });
  EXPECT_EQ(make_environment(window).sun.irradiance, vec3(0)) << "a wide source is no sun";
  const float mean = resample(window, 1, 1).texels[0].r;
  EXPECT_NEAR(mean, 5.09, 0.4);
  EXPECT_NEAR(resample(resample(window, 32, 16), 1, 1).texels[0].r, mean, 1e-4);
  EXPECT_NEAR(resample(prefilter(window, 0.5F), 1, 1).texels[0].r, mean, 0.01);
}

}  // namespace
}  // namespace render
