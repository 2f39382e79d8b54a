// Motion, culling, cameras and the effects, on scenes whose right values are known.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "frames.h"
#include "render/comparison.h"
#include "render/scene/camera_path.h"

namespace render {
namespace {

const Camera kSquareOn = parallel_camera({0, 0, 5}, {}, 0.5F);
const glm::mat4 kLieFlat = glm::rotate(glm::mat4(1), -std::numbers::pi_v<float> / 2, {1, 0, 0});

double mean_difference(const Pixels& a, const Pixels& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i].r - b[i].r);
  return sum / static_cast<double>(a.size());
}

double total_red(const Pixels& pixels) {
  double sum = 0;
  for (size_t i = 0; i < pixels.size(); ++i) sum += pixels[i].r;
  return sum;
}

using Motion = Frames;

TEST_F(Motion, PointsToThePreviousPlaceInPixelsWithoutJitter) {
  // Far from the origin, where single precision would lose the motion if positions were absolute.
  const vec3 place(4096, 0, 0);
  add_square({}, moved(place));
  settings.jitter = true;
  const auto from = [&](const vec3& offset) {
    Camera camera = look_at(place + offset + vec3(0, 0, 2), place + offset);
    camera.vertical_fov = 2 * std::atan(0.5F);  // 8 pixels to the metre at the square
    return camera;
  };
  draw({32, 16}, from({0, 0, 0}));
  EXPECT_EQ(read("motion").at(16, 8), vec3(0));
  renderer->render({from({0, 0, 0})});
  EXPECT_EQ(read("motion").at(16, 8), vec3(0));
  renderer->render({from({0.25F, 0.125F, 0})});
  EXPECT_TRUE(near(read("motion").at(16, 8), {2, -1, 0}, 1e-3F));
  EXPECT_NEAR(read("depth").at(11, 6).x, 2, 1e-4) << "depth is along the view axis";
  EXPECT_TRUE(near(read("motion").at(0, 0), vec3(0), 1e-3F)) << "the sky stays unless the camera turns";
  renderer->reset();
  renderer->render({from({0, 0, 0})});
  EXPECT_EQ(read("motion").at(16, 8), vec3(0)) << "a cut has no motion";
}

TEST_F(Motion, FollowsNodesMorphsAndSkinsAndStopsWithThem) {
  for (const float x : {-2.0F, 0.0F, 2.0F}) add_square(kMatte, moved({x, 0, 0}));
  scene.primitives[1].target_count = 1;
  scene.morph_deltas.assign(4, {.position = {0, 0.5F, 0}});
  scene.nodes[1].weights = {0};
  scene.primitives[2].influences_per_vertex = 2;
  for (int vertex = 0; vertex < 4; ++vertex) scene.influences.insert(scene.influences.end(), {{0, 0.5F}, {1, 0.5F}});
  scene.skins.push_back({{0, 2}, {moved({4, 0, 0}), glm::mat4(1)}});
  scene.nodes[2].skin = 0;
  const Camera camera = parallel_camera({0, 0, 5}, {}, 1);
  draw({48, 16}, camera);

  scene.nodes[0].parent_from_node = moved({-1.75F, 0, 0});
  scene.nodes[1].weights = {0.5F};
  renderer->render({camera, rest_pose(scene)});
  const Pixels motion = read("motion");
  EXPECT_TRUE(near(motion.at(8, 8), {-2, 0, 0}));
  EXPECT_TRUE(near(motion.at(24, 8), {0, 2, 0}));
  EXPECT_TRUE(near(motion.at(40, 8), {-1, 0, 0}));
  EXPECT_GT(read("depth").at(24, 2).x, 0) << "the morphed square has risen";
  renderer->render({camera, rest_pose(scene)});
  for (const size_t x : {8, 24, 40}) EXPECT_EQ(read("motion").at(x, 8), vec3(0));
}

TEST_F(Frames, CullingDropsOnlyWhatCannotBeSeen) {
  add_square(kMatte);
  for (int i = 0; i < 100; ++i) {
    scene.nodes[0].instances.push_back(moved(vec3(i % 10 - 4.5, i / 10 % 5 - 2, i < 50 ? 0 : 9)) *
                                       scaled({i % 3 == 0 ? -0.5F : 0.5F, 0.5F, 1}));
  }
  Camera camera = look_at({0, 0, 4}, {});
  camera.vertical_fov = 2 * std::atan(0.35F);
  const auto count_drawn = [&] {
    start({32, 32});
    kit::Recorder recorder(device());
    recorder.begin();
    const uint32_t drawn = renderer->record(recorder, {camera}).drawn_instances;
    recorder.submit();
    recorder.wait();
    return drawn;
  };
  EXPECT_EQ(count_drawn(), 4U * 3U);
  const Pixels culled = read("color");
  for (const size_t x : {0, 10, 21, 31}) EXPECT_NEAR(read("depth").at(x, 16).x, 4, 1e-4) << x;
  settings.culling = false;
  EXPECT_EQ(count_drawn(), 100U);
  EXPECT_EQ(read("color").rgba, culled.rgba);
}

TEST_F(Frames, AShiftedCameraMovesThePicture) {
  for (Vertex& vertex : add_square(kMatte)) vertex.color = {vertex.uv0, 0, 1};
  for (Camera camera : {look_at({0, 0, 4}, {}), parallel_camera({0, 0, 4}, {}, 1)}) {
    draw({32, 16}, camera);
    const Pixels centred = read("albedo");
    camera.shift = {0.5F, -0.25F};
    renderer->render({camera});
    const Pixels shifted = read("albedo");
    for (size_t x = 8; x < 24; ++x) EXPECT_TRUE(near(shifted.at(x + 8, 6), centred.at(x, 8))) << x;
  }
}

using Effects = Frames;

TEST_F(Effects, ScreenAoMatchesTheIntegralBesideAWallAndLeavesAPlaneOpen) {
  light_evenly(1);
  settings.ao = Ao::Screen;
  settings.ao_radius = 1;
  add_square(kMatte, kLieFlat * scaled(vec3(20)));
  add_square(kMatte, scaled(vec3(20)));
  draw({96, 96}, parallel_camera({0, 5, 5}, {}, 1.5F));
  const Pixels ao = read("ao");
  for (const size_t y : {52, 58, 64}) {
    // The cosine-weighted share of directions that meet the wall within reach is a segment of the unit disc.
    const double distance = (static_cast<double>(y) + 0.5 - 48) / 32 * std::numbers::sqrt2;
    const double hidden = (std::acos(distance) - distance * std::sqrt(1 - distance * distance)) / std::numbers::pi;
    EXPECT_NEAR(ao.at(48, y).r, 1 - hidden, 0.07) << y;
  }
  EXPECT_NEAR(ao.at(48, 90).r, 1, 1e-3);
  EXPECT_NEAR(read("radiance").at(48, 52).r, ao.at(48, 52).r, 0.005);
}

TEST_F(Effects, AMirrorShowsWhatIsOnTheScreen) {
  light_evenly(0.25F);
  add_square({.roughness = 0}, kLieFlat * scaled(vec3(20)));
  add_square(glowing({2, 0, 0}), moved({0, 0.5F, 0}));
  Camera camera = look_at({0, 1, 4}, {});
  draw({64, 64}, camera);
  EXPECT_TRUE(near(read("radiance").at(32, 44), vec3(0.25F)));
  settings.reflections = true;
  renderer->set_settings(settings);
  renderer->render({camera});
  const Pixels radiance = read("radiance");
  for (const size_t y : {35, 44, 52}) EXPECT_TRUE(near(radiance.at(32, y), {2, 0, 0}, 0.02F)) << y;
  EXPECT_TRUE(near(radiance.at(32, 59), vec3(0.25F))) << "past the end of the reflection";
  EXPECT_TRUE(near(radiance.at(10, 44), vec3(0.25F)));
}

class SlantedSquare : public Frames {
 protected:
  void SetUp() override {
    light_evenly(0);
    add_square(glowing(vec3(1)), glm::rotate(scaled(vec3(0.5F)), 0.3F, {0, 0, 1}));
    settings.samples = 101;
    draw({24, 24}, kSquareOn);
    converged = read("radiance");
    settings.samples = 1;
  }

  Pixels converged;
};

TEST_F(SlantedSquare, SamplesCoverEachPixelEvenly) {
  EXPECT_NEAR(total_red(converged), 12 * 12, 0.3);
  settings.progressive = true;
  settings.samples = 50;
  draw({24, 24}, kSquareOn);
  settings.samples = 51;
  renderer->set_settings(settings);
  renderer->render({kSquareOn});
  EXPECT_LT(mean_difference(read("radiance"), converged), 1e-5) << "frames go on where the last left off";
  renderer->render({parallel_camera({9, 0, 5}, {9, 0, 0}, 0.5F)});
  EXPECT_EQ(total_red(read("radiance")), 0) << "until the camera moves";
}

TEST_F(SlantedSquare, TaaSmoothsEdgesInMotionAndLeavesNoTrail) {
  draw({24, 24}, kSquareOn);
  const double aliased = mean_difference(read("radiance"), converged);
  settings.taa = true;
  renderer->set_settings(settings);
  for (int frame = 0; frame < 16; ++frame) renderer->render({kSquareOn});
  EXPECT_LT(mean_difference(read("radiance"), converged), aliased / 3);

  Pose pose = rest_pose(scene);
  for (int frame = -12; frame <= 0; ++frame) {
    pose.world_from_node[0] = moved({0.015F * static_cast<float>(frame), 0, 0}) * scene.nodes[0].parent_from_node;
    renderer->render({kSquareOn, pose});
  }
  EXPECT_LT(mean_difference(read("radiance"), converged), aliased * 0.7);
  for (size_t x = 0; x < 4; ++x) EXPECT_EQ(read("radiance").at(x, 12), vec3(0));
}

TEST_F(Effects, BloomSpreadsLightAndKeepsIt) {
  light_evenly(0);
  settings.tone_mapper = ToneMapper::None;
  settings.bloom = true;
  settings.bloom_strength = 0.25F;
  add_square(glowing(vec3(100)), scaled(vec3(1.0F / 32)));
  draw({64, 64}, kSquareOn);
  const Pixels color = read("color");
  EXPECT_NEAR(total_red(color), 400, 8);
  EXPECT_NEAR(color.at(32, 32).r, 76, 1.5);
  EXPECT_GT(color.at(42, 32).r, 0.01F);
  EXPECT_NEAR(color.at(42, 32).r, color.at(21, 31).r, 1e-3);
  EXPECT_EQ(read("radiance").at(42, 32).r, 0);
}

TEST_F(Effects, AutoExposureFindsMiddleGreyAndAdaptsOverTime) {
  light_evenly(40);
  settings.tone_mapper = ToneMapper::None;
  settings.auto_exposure = true;
  settings.exposure = 1;
  add_square(kMatte);
  draw({8, 8}, kSquareOn);
  EXPECT_TRUE(near(read("color")[0], vec3(0.36F)));
  settings.environment_intensity = 16;
  renderer->set_settings(settings);
  renderer->render({.camera = kSquareOn, .seconds = 0.5F * std::numbers::ln2_v<float>});
  EXPECT_TRUE(near(read("color")[0], vec3(4 * 0.36F), 0.01F)) << "half of four stops are left";
}

TEST_F(Effects, ToneMappersGiveTheirPublishedValues) {
  const std::array<vec3, 4> lights{vec3(0.18F), vec3(0.5F, 0.3F, 0.1F), vec3(4, 1, 0.04F), vec3(60000)};
  for (size_t i = 0; i < lights.size(); ++i) add_square(glowing(lights[i]), moved(vec3(i, 0, 0)));
  start({4, 1});
  const auto mapped = [&](ToneMapper mapper) {
    settings.tone_mapper = mapper;
    renderer->set_settings(settings);
    renderer->render({parallel_camera({1.5F, 0, 5}, {1.5F, 0, 0}, 0.5F)});
    const Pixels color = read("color");
    EXPECT_TRUE(near(color[3], vec3(1))) << "very bright light is white";
    return color;
  };
  EXPECT_TRUE(near(mapped(ToneMapper::Reinhard)[2], lights[2] / (1.0F + lights[2])));
  EXPECT_TRUE(near(mapped(ToneMapper::Aces)[0], vec3(0.104F))) << "ACES puts middle grey at a tenth of white";
  EXPECT_TRUE(near(mapped(ToneMapper::Agx)[0], vec3(std::pow(0.5F, 2.2F)))) << "AgX puts it at the middle code value";
  const Pixels neutral = mapped(ToneMapper::Neutral);
  EXPECT_TRUE(near(neutral[1], lights[1] - 0.04F, 1e-3F));
  EXPECT_TRUE(near(neutral[2], {0.9833F, 0.4697F, 0.3053F}));
}

TEST_F(Frames, RenderersShareASceneAndSurviveARefusal) {
  add_square(glowing(vec3(1)));
  const auto shared = std::make_shared<const GpuScene>(device(), scene);
  renderer.emplace(shared, RendererDesc{{8, 8}, settings});
  Renderer other(shared,
                 {{4, 4}, {.shadow_map_side = 64, .ao = Ao::Screen, .reflections = true, .taa = true, .bloom = true}});
  EXPECT_TRUE(refuses([&] { renderer->resize({0, 3}); }, "cannot render 0x3"));
  other.resize({7, 1});
  kit::Recorder recorder(device());
  recorder.begin();
  renderer->record(recorder, {kSquareOn});
  const RecordedFrame frame = other.record(recorder, {parallel_camera({0, 0, 3}, {}, 0.5F)});
  recorder.submit();
  std::vector<std::string> names;
  for (const PassTime& time : frame.times(recorder.timestamps())) names.push_back(time.name);
  EXPECT_EQ(names, (std::vector<std::string>{"pose", "shadows", "visibility", "gbuffer", "ssao", "shade", "reflections",
                                             "taa", "bloom", "tone map"}));
  EXPECT_NEAR(read("depth").at(7, 7).x, 5, 1e-4);
  EXPECT_NEAR(kit::download_rgba(device(), *other.images().at("depth").image)[3 * 4], 3, 1e-4);
  for (const std::string_view name : kImageNames) EXPECT_TRUE(other.images().contains(std::string(name))) << name;
}

CameraPath path_of(std::string_view text) { return parse_camera_path(std::as_bytes(std::span(text)), "path.json"); }

TEST(CameraPaths, PassThroughTheirKeysAndJumpAtCuts) {
  CameraPath path = path_of(R"({"version": 1, "keys": [
      {"position": [0, 0, 4], "target": [0, 0, 0], "fov": 90}, {"time": 1, "position": [2, 0, 4]},
      {"time": 2, "position": [2, 2, 4], "fov": 30}, {"time": 3, "position": [0, 0, 9], "roll": 90, "cut": true}]})");
  EXPECT_EQ(position(path.at(-1)), vec3(0, 0, 4));
  EXPECT_EQ(position(path.at(1)), vec3(2, 0, 4));
  EXPECT_TRUE(near((position(path.at(1.001)) - position(path.at(0.999))) / 0.002F, {1, 1, 0}, 0.01F));
  EXPECT_EQ(position(path.at(2.9)), vec3(2, 2, 4));
  EXPECT_TRUE(near(path.at(3).world_from_camera[1], {1, 0, 0}));
  EXPECT_FLOAT_EQ(path.at(7).vertical_fov, glm::radians(30.0F));
  EXPECT_TRUE(path.cuts(2.9, 3));
  EXPECT_FALSE(path.cuts(3, 3.1));
  path.smooth = false;
  EXPECT_EQ(position(path.at(0.25)), vec3(0.5F, 0, 4));
}

TEST(CameraPaths, FaultsAreNamed) {
  const std::string first = R"({"keys": [{"position": [0, 0, 1], "target": [0, 0, 0]},)";
  EXPECT_TRUE(refuses([] { path_of(R"({"version": 2, "tracks": []})"); }, "version must be 1"));
  EXPECT_TRUE(refuses([] { path_of(R"({"keys": []})"); }, "no keys"));
  EXPECT_TRUE(refuses([&] { path_of(first + "\n{\"time\": 0}]}"); }, "path.json:2: the time must be later"));
  EXPECT_TRUE(refuses([&] { path_of(first + R"({"time": 1, "postion": 0}]})"); }, "did you mean \"position\""));
  EXPECT_TRUE(refuses([&] { path_of(first + R"({"time": 1, "position": [0, 0, 0]}]})"); }, "target at its position"));
}

TEST(Bicubic, HasCatmullRomWeightsAndCentredPixels) {
  const kit::Image impulse = kit::from_floats(4, 1, 1, std::vector<float>{0, 128, 0, 0});
  EXPECT_EQ(kit::to_floats(resize_bicubic(impulse, 8, 1)), (std::vector<float>{-9, 29, 111, 111, 29, -9, -3, 0}));
}

}  // namespace
}  // namespace render
