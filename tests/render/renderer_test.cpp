// The renderer's images, on scenes whose right values are known.
#include <glm/ext/matrix_transform.hpp>

#include <cmath>
#include <cstdlib>
#include <numbers>

#include "files/scratch.h"
#include "render/comparison.h"
#include "render/renderer.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"

namespace render {
namespace {

using glm::vec3;

struct Pixels {
  VkExtent2D extent{};
  std::vector<float> rgba;

  glm::vec3 at(size_t x, size_t y) const {
    const float* pixel = &rgba.at((y * extent.width + x) * 4);
    return {pixel[0], pixel[1], pixel[2]};
  }
};

// Renders frames and reads them back, with validation on.
class Frames : public testing::Test {
 protected:
  static const kit::Device& device() { return *device_; }
  static void SetUpTestSuite() { device_.emplace(kit::DeviceOptions{.validation = true}); }
  static void TearDownTestSuite() { device_.reset(); }

  static Pixels read(const FrameImage& image) {
    return {image.image->extent(), kit::download_rgba(device(), *image.image)};
  }

  static std::map<std::string, Pixels> draw(Renderer& renderer, const Camera& camera) {
    kit::Recorder recorder(device());
    recorder.begin();
    renderer.record(recorder, camera);
    recorder.submit();
    recorder.wait();
    std::map<std::string, Pixels> all;
    for (const auto& [name, image] : renderer.images()) all[name] = read(image);
    return all;
  }

  static std::map<std::string, Pixels> draw(const Scene& scene, VkExtent2D extent) {
    Renderer renderer(device(), scene, extent);
    return draw(renderer, choose_camera(scene, aspect_of(extent)));
  }

 private:
  static inline std::optional<kit::Device> device_;
};

testing::AssertionResult near(const vec3& value, const vec3& expected, float tolerance = 0.005F) {
  if (glm::all(glm::lessThanEqual(glm::abs(value - expected), vec3(tolerance)))) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "is " << value.x << ", " << value.y << ", " << value.z << " and not "
                                     << expected.x << ", " << expected.y << ", " << expected.z;
}

// A row of unit squares in the plane z = 0, seen square on from z = 5 with kSide pixels to each.
class Board : public Frames {
 protected:
  static constexpr uint32_t kSide = 8;

  // Gives the square's four vertices. Its texture is upright.
  std::span<Vertex> add(const Material& material, const glm::mat4& transform = glm::mat4(1)) {
    const auto square = static_cast<uint32_t>(scene.nodes.size());
    for (const glm::vec2 uv : {glm::vec2(0, 1), glm::vec2(1, 1), glm::vec2(1, 0), glm::vec2(0, 0)}) {
      scene.vertices.push_back({.position = {uv.x - 0.5F, 0.5F - uv.y, 0}, .normal = {0, 0, 1}, .uv0 = uv});
    }
    for (const uint32_t corner : {0, 1, 2, 0, 2, 3}) scene.indices.push_back(4 * square + corner);
    scene.primitives.push_back({6 * square, 6, square});
    scene.materials.push_back(material);
    scene.nodes.push_back({{}, glm::translate(glm::mat4(1), vec3(square, 0, 0)) * transform, {square}});
    return std::span(scene.vertices).last(4);
  }

  Material textured(TextureSlot slot, uint32_t width, const std::vector<float>& rgba, Material material = {}) {
    material.textures[slot] = Texture{static_cast<uint32_t>(scene.images.size()), {.magnify = Filter::Nearest}};
    scene.images.push_back(kit::from_floats(width, static_cast<uint32_t>(rgba.size()) / 4 / width, 4, rgba));
    return material;
  }

  void draw_board() {
    const auto squares = static_cast<uint32_t>(scene.nodes.size());
    const float middle = static_cast<float>(squares - 1) / 2;
    scene.camera = look_at({middle, 0, 5}, {middle, 0, 0});
    scene.camera->orthographic_half_height = 0.5F;
    scene.camera->far_plane = 10;
    images = draw(scene, {squares * kSide, kSide});
  }

  vec3 at(const char* image, size_t square, size_t x = 4, size_t y = 4) const {
    return images.at(image).at(square * kSide + x, y);
  }

  Scene scene;
  std::map<std::string, Pixels> images;
};

const glm::mat4 kMirror = glm::scale(glm::mat4(1), {-1, 1, 1});
const glm::mat4 kTurnAway = glm::scale(glm::mat4(1), {-1, 1, -1});

TEST_F(Board, MirroredNodesAreVisibleAndEquallyBright) {
  for (const bool double_sided : {false, true}) {
    for (const glm::mat4& transform : {glm::mat4(1), kMirror, kTurnAway})
      add({.metallic = 0, .double_sided = double_sided}, transform);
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

TEST_F(Board, NormalMapsPointRightAndUpWithOrWithoutTangents) {
  const vec3 tilt(0.48F, 0.6F, 0.64F);
  const Material bumpy = textured(kNormalMap, 1, {0.74F, 0.8F, 0.82F, 1}, {.double_sided = true});
  for (const glm::mat4& transform : {glm::mat4(1), kMirror, kTurnAway}) {
    add(bumpy, transform);
    for (Vertex& vertex : add(bumpy, transform)) vertex.tangent = {1, 0, 0, 1};
  }
  draw_board();
  const std::array expected{tilt, tilt * vec3(-1, 1, 1), tilt * vec3(1, -1, 1)};
  for (size_t square = 0; square < 6; ++square)
    EXPECT_TRUE(near(at("normal", square), expected[square / 2], 0.01F)) << square;
}

TEST_F(Board, SunlightFollowsTheGltfModelAndCastsShadows) {
  scene.lighting = {.to_sun = {0, 0, 1}, .sun = vec3(std::numbers::pi_v<float>), .zenith{}, .horizon{}, .ground{}};
  add({.base_color = {0.5F, 0.25F, 0, 1}, .metallic = 0});
  add(textured(kMetallicRoughnessMap, 1, {0, 0.6F, 1, 1}, {.base_color = {1, 0.5F, 0, 1}}));
  add({.metallic = 0});
  // Behind the camera, with its right half cut away: it shades the left half of the square before it.
  add(textured(kBaseColorMap, 2, {1, 1, 1, 1, 1, 1, 1, 0}, {.alpha_cutoff = 0.5F}),
      glm::translate(glm::mat4(1), {-1, 0, 6}));
  draw_board();
  // Lit and seen square on, the specular term is F0 / (4 roughness^4) and the diffuse one 0.96 times the base colour.
  EXPECT_TRUE(near(at("radiance", 0), 0.96F * vec3(0.5F, 0.25F, 0) + 0.01F));
  EXPECT_TRUE(near(at("radiance", 1), vec3(1, 0.5F, 0) / (4 * std::pow(0.6F, 4.0F))));
  EXPECT_TRUE(near(at("radiance", 2, 1), vec3(0)));
  EXPECT_TRUE(near(at("radiance", 2, 6), vec3(0.97F)));
}

TEST_F(Board, AnEvenSkyIsReflectedWholeAndEmissionIsToneMapped) {
  scene.lighting = {.sun{}, .zenith = vec3(0.5F), .horizon = vec3(0.5F), .ground = vec3(0.5F)};
  add({.metallic = 0});
  add({.roughness = 0.3F});
  add(textured(kOcclusionMap, 1, {0.2F, 1, 1, 1}, {.metallic = 0, .occlusion_strength = 0.5F}));
  add(textured(kEmissiveMap, 1, {1, 0, 1, 1}, {.base_color = {0, 0, 0, 1}, .emissive = {8, 8, 2}}));
  draw_board();
  EXPECT_TRUE(near(at("color", 0), vec3(0.5F)));
  EXPECT_TRUE(near(at("color", 1), vec3(0.5F)));
  EXPECT_TRUE(near(at("color", 2), vec3(0.3F)));
  EXPECT_TRUE(near(at("radiance", 3), {8, 0, 2}));
  EXPECT_NEAR(at("color", 3).r, 0.99F, 0.01F);
}

TEST_F(Board, MotionPointsToThePreviousPlaceInPixels) {
  // Far from the origin, where single precision would lose the motion if positions were absolute.
  const vec3 place(4096, 0, 0);
  add({}, glm::translate(glm::mat4(1), place));
  Renderer renderer(device(), scene, {32, 16});
  const auto from = [&](const vec3& offset) {
    Camera camera = look_at(place + offset + vec3(0, 0, 2), place + offset);
    camera.vertical_fov = 2 * std::atan(0.5F);  // 8 pixels to the metre at the square
    return camera;
  };
  EXPECT_EQ(draw(renderer, from({0, 0, 0})).at("motion").at(16, 8), vec3(0));
  images = draw(renderer, from({0.25F, 0.125F, 0}));
  EXPECT_TRUE(near(images.at("motion").at(16, 8), {2, -1, 0}, 1e-3F));
  EXPECT_NEAR(images.at("depth").at(11, 6).x, 2, 1e-4) << "depth is along the view axis";
  EXPECT_TRUE(near(images.at("motion").at(0, 0), vec3(0), 1e-3F))
      << "the sky does not move when the camera does not turn";
}

TEST(Bicubic, HasCatmullRomWeightsAndCentredPixels) {
  const kit::Image impulse = kit::from_floats(4, 1, 1, std::vector<float>{0, 128, 0, 0});
  EXPECT_EQ(kit::to_floats(resize_bicubic(impulse, 8, 1)), (std::vector<float>{-9, 29, 111, 111, 29, -9, -3, 0}));
}

using Scenes = Frames;

TEST_F(Scenes, TheSeedDecidesTheCourtyard) {
  const auto picture = [](const char* name) { return draw(load_scene(name), {32, 18}).at("color").rgba; };
  const std::vector<float> first = picture("builtin:courtyard");
  EXPECT_EQ(first, picture("builtin:courtyard:0"));
  EXPECT_NE(first, picture("builtin:courtyard:1"));
}

class SampleScenes : public Frames {
 protected:
  void SetUp() override {
    if (std::getenv("TENSORPASS_TEST_DATA") == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  }
  static Scene load(const std::string& name) {
    return load_scene(std::getenv("TENSORPASS_TEST_DATA") + ("/scenes/" + name));
  }

  static double count(const Pixels& pixels, const std::function<bool(vec3)>& holds) {
    double found = 0;
    for (size_t i = 0; i < pixels.rgba.size() / 4; ++i) found += holds(pixels.at(i, 0)) ? 1 : 0;
    return found;
  }
};

TEST_F(SampleScenes, EachIsFramedWhole) {
  constexpr uint32_t kWidth = 48;
  constexpr uint32_t kHeight = 32;
  for (const char* name : {"AnimatedMorphCube-Quantized/AnimatedMorphCube.gltf", "CornellBox.glb", "Fox.glb",
                           "MetalRoughSpheresNoTextures.glb", "SimpleSparseAccessor/SimpleSparseAccessor.gltf",
                           "dutch_ship_medium/dutch_ship_medium_1k.gltf"}) {
    SCOPED_TRACE(name);
    const std::map<std::string, Pixels> images = draw(load(name), {kWidth, kHeight});
    const Pixels& depth = images.at("depth");
    const double covered = count(depth, [](vec3 value) { return value.x > 0; });
    EXPECT_GT(covered, 0.04 * kWidth * kHeight);
    EXPECT_EQ(covered, count(images.at("normal"), [](vec3 n) { return std::abs(glm::length(n) - 1) < 0.01F; }));
    EXPECT_EQ(count(images.at("color"), [](vec3 c) { return c == glm::clamp(c, 0.0F, 1.0F); }), kWidth * kHeight);
    for (size_t x = 0; x < kWidth; ++x) EXPECT_EQ(depth.at(x, 0).x + depth.at(x, kHeight - 1).x, 0);
    for (size_t y = 0; y < kHeight; ++y) EXPECT_EQ(depth.at(0, y).x + depth.at(kWidth - 1, y).x, 0);
  }
}

}  // namespace
}  // namespace render
