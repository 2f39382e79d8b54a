// Draws levels, proxies and impostors, and compares them with what they stand in for.
#include <iostream>
#include <set>

#include "lod/shapes.h"
#include "render/scene/load.h"
#include "studio/bake/mesh/bake_meshes.h"
#include "studio/bake/mesh/calibrate.h"
#include "studio/bake/mesh/impostor.h"
#include "studio/bake/views/views.h"

namespace render {
namespace {

constexpr float kSimplest = 1e6F;  // as a limit on the error

class Levels : public Frames {
 protected:
  void add_impostor(float error) {
    using namespace studio::lod;
    const Mesh mesh = gather(scene, scene.nodes[0].primitives);
    const Sphere sphere = bounding_sphere(mesh);
    const SheetLayout layout = lay_out_impostor(simplified(scene, 0.01F), sphere, 16);
    Sheet sheet = SheetPainter(device(), scene, std::array{&layout}).paint(0);
    scene.nodes[0].levels.push_back({{studio::lod::add_impostor(scene, layout, sphere, std::move(sheet))}, error});
  }

  void add_floor() {
    SceneBuilder shapes;
    shapes.quad(shapes.add_material(kMatte), {-5, -1.5F, 5}, {10, 0, 0}, {0, 0, -10});
    const Scene floor = std::move(shapes).finish();
    studio::lod::Mesh mesh = studio::lod::gather(floor, floor.nodes[0].primitives);
    for (studio::lod::MeshVertex& each : mesh.vertices) each.material = static_cast<uint32_t>(scene.materials.size());
    scene.materials.push_back(kMatte);
    scene.nodes.push_back({.primitives = studio::lod::add_primitives(scene, mesh)});
  }

  // Gives the number of triangles.
  uint64_t show(const Shot& shot, float lod_error) {
    settings.lod_error = lod_error;
    renderer->set_settings(settings);
    kit::Recorder recorder(device());
    recorder.begin();
    const uint64_t triangles = renderer->record(recorder, shot).drawn_triangles;
    recorder.submit();
    recorder.wait();
    return triangles;
  }

  studio::Snapshot snapshot(const Shot& shot, float lod_error) {
    settings.lod_error = lod_error;
    renderer->set_settings(settings);
    return studio::take_snapshot(device(), *renderer, shot);
  }

  double flip(const Shot& shot, float lod_error) {
    studio::ObjectFlip measure;
    measure.add(snapshot(shot, 0), snapshot(shot, lod_error));
    return measure.mean();
  }
};

float mean_difference(const Pixels& a, const Pixels& b) {
  float sum = 0;
  for (size_t at = 0; at < a.size(); ++at) sum += glm::distance(a[at], b[at]);
  return sum / static_cast<float>(a.size());
}

// The camera stands still and the limit rises, so all change is the levels'.
TEST_F(Levels, NothingPops) {
  scene = make_toy();
  add_simplified_level(scene, 0.25F);
  add_impostor(0.3F);
  add_floor();
  start({40, 40});
  const Shot shot{parallel_camera({3, 4, 6}, vec3(0), 2.5F)};
  const auto largest_step = [&](bool fade) {
    settings.lod_fade = fade;
    EXPECT_EQ(show(shot, 1.95F), 2050U);
    float largest = 0;
    Pixels before = read("color");
    for (int step = 1; step <= 32; ++step) {
      show(shot, 1.95F * std::pow(1.0135F, static_cast<float>(step)));
      const float change = mean_difference(before, read("color"));
      before = read("color");
      largest = std::max(largest, change);
    }
    EXPECT_EQ(show(shot, settings.lod_error), 4U);
    return largest;
  };
  const float faded = largest_step(true), popped = largest_step(false);
  std::cout << "the largest change in a frame is " << faded << " with fading, and " << popped << " without\n";
  EXPECT_LT(faded, popped / 4);
}

TEST_F(Levels, AFadeLeavesNoHolesAndCastsNoShadowOnItself) {
  scene = make_toy();
  add_simplified_level(scene, 0.1F);
  scene.nodes[0].primitives.pop_back();
  scene.nodes[0].levels[0].primitives.pop_back();
  start({32, 32});
  const Shot shot{parallel_camera(scene.lighting.to_sun * 5.0F, vec3(0), 0.5F)};
  const auto brightness = [&](float lod_error) {
    show(shot, lod_error);
    const Pixels color = read("radiance"), depth = read("depth");
    float sum = 0;
    for (size_t at = 0; at < color.size(); ++at) {
      EXPECT_GT(depth[at].x, 0);
      sum += color[at].r;
    }
    return sum;
  };
  EXPECT_NEAR(brightness(3.2F * std::sqrt(kFadeRatio)) * 2 / (brightness(0) + brightness(kSimplest)), 1, 0.01);
}

TEST_F(Levels, AnImpostorFillsTheGBufferFromEverySideAndIsRelit) {
  scene = make_toy();
  scene.materials[1].emissive = {0, 3, 0};
  scene.materials[1].roughness = 0.4F;
  add_impostor(0.1F);
  scene.nodes[0].parent_from_node = glm::rotate(moved({0, 0.1F, 0}), 2.0F, {1, 2, 3}) * scaled({-1, 1.2F, 0.9F});
  settings.samples = 8;
  start({20, 20});
  for (const vec3& eye : {vec3(0, 0, 8), vec3(-6, 3, -4), vec3(0, 8, 0), vec3(4, -6, 3)}) {
    const Shot shot{look_at(eye, vec3(0))};
    std::array<std::map<std::string, Pixels>, 2> images;
    for (const bool simplest : {false, true}) {
      EXPECT_EQ(show(shot, simplest ? kSimplest : 0), simplest ? 2U : 2048U);
      for (const char* name : {"albedo", "normal", "depth", "color"}) images[simplest][name] = read(name);
    }
    EXPECT_LT(mean_difference(images[0]["albedo"], images[1]["albedo"]), 0.035);
    EXPECT_LT(mean_difference(images[0]["normal"], images[1]["normal"]), 0.06);
    EXPECT_LT(mean_difference(images[0]["color"], images[1]["color"]), 0.035);
    EXPECT_NEAR(images[0]["depth"].at(10, 10).x, images[1]["depth"].at(10, 10).x, 0.15);
  }
}

TEST_F(Levels, AnImpostorCastsItsShadowAndHasMotion) {
  scene = make_toy();
  add_impostor(0.1F);
  add_floor();
  scene.lighting.to_sun = {1, 0.8F, 0};
  start({32, 32});
  Shot shot{parallel_camera({-1, 6, 0}, {-1, 0, 0}, 3), rest_pose(scene)};
  const auto shadowed = [&](float lod_error) {
    show(shot, lod_error);
    const Pixels color = read("radiance"), depth = read("depth");
    int count = 0;
    for (size_t at = 0; at < color.size(); ++at) count += depth[at].x > 7.4F && color[at].r < 0.6F * color[0].r ? 1 : 0;
    return count;
  };
  const int usual = shadowed(0);
  EXPECT_GT(usual, 80);
  EXPECT_NEAR(shadowed(kSimplest), usual, 0.12 * usual);
  EXPECT_EQ(read("motion").at(21, 16), vec3(0));
  shot.pose.world_from_node[0] = moved({0.1875F, 0, 0});
  show(shot, kSimplest);
  EXPECT_TRUE(near(read("motion").at(21, 16), {-1, 0, 0}));
}

TEST_F(Levels, ALevelIsSkinnedAndHasMotionInTheFrameThatItAppears) {
  scene = make_arm();
  add_simplified_level(scene, 0.03F);
  start({32, 32});
  const Camera camera = parallel_camera({0, 1, 5}, {0, 1, 0}, 1.2F);
  const auto motion = [&](float lod_error) {
    show({camera, bent_arm(scene, 0.8F, 0.5F)}, 0);
    const auto triangles = show({camera, bent_arm(scene, 1, 1)}, lod_error);
    return std::pair(triangles, read("motion"));
  };
  const auto [all, exact] = motion(0);
  const auto [fewer, simple] = motion(kSimplest);
  EXPECT_LT(fewer, all / 2);
  EXPECT_LT(mean_difference(exact, simple),
            0.15F * mean_difference(exact, {exact.extent, std::vector<float>(exact.rgba.size())}));
}

// The level lies wholly inside its mesh, where every ray would be stopped.
TEST_F(Levels, RaysMeetFullDetailWhateverIsDrawn) {
  scene = make_arm();
  studio::lod::Mesh inner = simplified(scene, 0.02F);
  for (studio::lod::MeshVertex& each : inner.vertices) each.vertex.position *= vec3(0.8F, 1, 0.8F);
  scene.nodes[0].levels = {{studio::lod::add_primitives(scene, inner), 0.04F}};
  add_floor();
  settings = {.shadows = false, .ao = Ao::Traced, .ao_radius = 1, .ao_rays = 16};
  start({16, 16});
  const Shot shot{parallel_camera({-0.6F, 1.5F, 5}, {-0.6F, 1.5F, 0}, 0.1F), bent_arm(scene, 1.1F, 0)};
  show(shot, kSimplest);
  EXPECT_GT(read("depth").at(8, 8).x, 4.83F);
  EXPECT_GT(read("ao").at(8, 8).x, 0.9F);
  settings = {.mode = Mode::Path, .bounces = 1};
  show(shot, kSimplest);
  EXPECT_NEAR(read("depth").at(8, 8).x, 4.8, 0.012);
}

TEST_F(Levels, AGroupBecomesOneDrawWithItsColours) {
  SceneBuilder shapes;
  const auto stripes =
      shapes.add_painted(1, [](glm::vec2 uv) { return Texel{uv.x < 0.5F ? vec3(0.9F) : vec3(0, 0.3F, 0)}; });
  for (const auto material : {shapes.add_material(kRed), shapes.add_material(glowing({2, 1, 0})), stripes}) {
    shapes.box(material, vec3(-0.5F), vec3(0.5F));
    shapes.end_node({1.5F * static_cast<float>(material) - 1.5F, 0, 0});
  }
  scene = std::move(shapes).finish();
  scene.nodes[0].parent_from_node *= scaled({-1, 1, 1});
  studio::bake_meshes(device(), scene, {});
  ASSERT_EQ(scene.nodes.size(), 4U);
  for (const Node& node : std::span(scene.nodes).first(3)) EXPECT_EQ(node.proxy, 3U);
  EXPECT_EQ(scene.nodes[3].levels.at(0).primitives.size(), 1U);
  settings.samples = 4;
  start({48, 32});
  const double error = flip({look_at({2, 3, 8}, vec3(0))}, kSimplest);
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 0.05);
}

TEST_F(Levels, ATighterBudgetPutsLevelsOff) {
  const auto error_of_small = [&](float budget) {
    Scene toy = make_toy();
    studio::bake_meshes(device(), toy, {.error = budget, .impostors = false});
    const std::vector<Level>& levels = toy.nodes[0].levels;
    const auto small =
        std::ranges::find_if(levels, [&](const Level& each) { return count_triangles(toy, each.primitives) < 150; });
    return small == levels.end() ? INFINITY : small->error;
  };
  EXPECT_GT(error_of_small(0.02F), 1.5F * error_of_small(0.05F));
}

// A ball with that many rows of quads, or the rows round its middle.
void add_ball_node(Scene& scene, const Material& material, float radius, uint32_t rows, uint32_t rows_left_out = 0) {
  studio::lod::Mesh mesh;
  for (uint32_t row = rows_left_out; row <= rows - rows_left_out; ++row) {
    for (uint32_t column = 0; column < rows; ++column) {
      const float down = kFullCircle / 2 * static_cast<float>(row) / static_cast<float>(rows);
      const float round = kFullCircle * static_cast<float>(column) / static_cast<float>(rows);
      const vec3 normal(std::sin(down) * std::cos(round), std::cos(down), std::sin(down) * std::sin(round));
      const auto here = static_cast<uint32_t>(mesh.vertices.size()), next = here - column + (column + 1) % rows;
      mesh.vertices.push_back({{radius * normal, normal}, static_cast<uint32_t>(scene.materials.size())});
      if (row > rows_left_out)
        mesh.indices.insert(mesh.indices.end(), {here - rows, next - rows, here, next - rows, next, here});
    }
  }
  scene.materials.push_back(material);
  scene.nodes.push_back({.primitives = studio::lod::add_primitives(scene, mesh)});
}

TEST_F(Levels, AJacketDoesNotSinkIntoItsBody) {
  scene = {};
  add_ball_node(scene, kBlue, 1, 16);
  add_ball_node(scene, kRed, 1.01F, 16, 4);
  studio::bake_meshes(device(), scene, {.proxies = false, .impostors = false});
  settings.samples = 8;
  start({12, 12});
  EXPECT_LT(flip({parallel_camera({3, 1, 6}, vec3(0), 1.2F)}, 1), 0.06);
}

TEST_F(Levels, AMeshThatIsNotMeasuredIsPutOffWhateverTheOthersAreLike) {
  using namespace studio::lod;
  scene = {};
  const size_t count = (device().is_software() ? 6 : 32) + 1;
  for (size_t at = 0; at < count; ++at) {
    add_ball_node(scene, kRed, 1, 4);
    scene.nodes[at].parent_from_node = moved({3 * static_cast<float>(at), 0, 0});
  }
  const std::vector<Subject> subjects = find_subjects(scene);
  for (Node& node : scene.nodes) node.levels = {{node.primitives, 0.5F}};
  const std::set<uint32_t> measured = calibrate(device(), scene, subjects, 0.025F, [](size_t, size_t) {});
  EXPECT_EQ(measured.size(), count - 1);
  EXPECT_FALSE(measured.contains(static_cast<uint32_t>(count - 1)));
  EXPECT_EQ(scene.nodes.front().levels.at(0).error, 0.5F);
  EXPECT_FLOAT_EQ(scene.nodes.back().levels.at(0).error, 3);
}

TEST_F(Levels, AnImpostorIsKeptOnlyIfItSavesEnoughTriangles) {
  using namespace studio::lod;
  scene = {};
  add_ball_node(scene, kRed, 1, 12);
  const std::vector<Subject> subjects = find_subjects(scene);
  add_simplified_level(scene, 0.2F);
  add_impostor(1);
  ASSERT_LT(count_triangles(scene, scene.nodes[0].levels[0].primitives), 72U);
  for (const size_t copies : {1, 50}) {
    Scene each = scene;
    each.nodes[0].instances.assign(copies, glm::mat4(1));
    calibrate(device(), each, subjects, 0.3F, [](size_t, size_t) {});
    ASSERT_FALSE(each.nodes[0].levels.empty());
    EXPECT_EQ(impostor_views(each, each.nodes[0].levels.back()) != 0, copies > 1);
  }
}

TEST_F(Levels, TheFirstReleasesFileIsStillDrawnRight) {
  scene = load_scene(TENSORPASS_LOD_SAMPLE);
  EXPECT_TRUE(scene.warnings.empty());
  settings.samples = 8;
  start({16, 16});
  const Shot shot{look_at({3, 3, 9}, vec3(0))};
  EXPECT_EQ(show(shot, kSimplest), 2U);
  EXPECT_LT(flip(shot, kSimplest), 0.1);
}

// Prints the table of docs/lod.md. The views and the sampling are not those that the bake measured with.
TEST_F(Levels, TheShipKeepsToTheBudgetDownToATenthOfItsTrianglesAndBeyond) {
  const char* data = std::getenv("TENSORPASS_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  scene = load_scene(std::string(data) + "/scenes/dutch_ship_medium/dutch_ship_medium_1k.gltf");
  const Bounds bounds = world_bounds(scene);
  studio::bake_meshes(device(), scene, {});
  std::set<float> errors;
  for (const Node& node : scene.nodes) {
    for (const Level& level : node.levels) errors.insert(level.error);
  }
  settings = {.samples = 16, .shadow_map_side = 512, .lod_fade = false};
  start({8, 8});
  const uint32_t views = device().is_software() ? 5 : 16;
  bool reached = false;
  for (const float error : errors) {
    // An orthographic view puts every node exactly where a level with this error takes over.
    const auto side = 2 * static_cast<uint32_t>(std::ceil(bounds.radius() / error));
    if (side > (device().is_software() ? 200 : 800)) continue;
    renderer->resize({side, side});
    const auto view = [&](uint32_t index) {
      const vec3 direction =
          glm::mat3(glm::rotate(glm::mat4(1), 1.0F, {0, 1, 0})) * studio::viewing_direction(index, views);
      return Shot{parallel_camera(bounds.center() + 4 * bounds.radius() * direction, bounds.center(),
                                  1.001F * error * static_cast<float>(side) / 2)};
    };
    const uint64_t triangles = show(view(0), 1);
    const bool first_tenth = 10 * triangles <= 69162 && !std::exchange(reached, true);
    const bool first_impostor = triangles == 2;
    if (device().is_software() && !first_tenth && !first_impostor) continue;
    studio::ObjectFlip measure;
    for (uint32_t index = 0; index < views; ++index) measure.add(snapshot(view(index), 0), snapshot(view(index), 1));
    std::cout << (bounds.high.x - bounds.low.x) / error << " pixels long: " << triangles << " triangles, FLIP "
              << measure.mean() << '\n';
    if (first_tenth) {
      EXPECT_LT(measure.mean(), 0.05);
      EXPECT_GT(triangles, 2U);
    }
    EXPECT_LT(measure.mean(), 0.06);
    if (first_impostor) break;
  }
  EXPECT_TRUE(reached);
}

}  // namespace
}  // namespace render
