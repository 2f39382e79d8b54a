// Which levels are chosen, and how files store them. None of this needs a GPU.
#include "lod/shapes.h"
#include "scene/checks.h"
#include "studio/bake/gltf/export.h"
#include "studio/bake/gltf/source.h"
#include "studio/bake/gltf/writer.h"
#include "studio/bake/mesh/bake_meshes.h"

namespace render {
namespace {

// Its instances are: full detail, two levels, and a proxy.
Scene make_chain() {
  Scene scene{.primitives = std::vector<Primitive>(4), .materials = {{}}};
  scene.nodes = {{.primitives = {0}, .levels = {{{1}, 0.01F}, {{2}, 0.04F}}, .proxy = 1}, {.levels = {{{3}, 0.043F}}}};
  return scene;
}

std::vector<Share> shares_at(const Scene& scene, float distance, LevelView view = {.height = 1000}) {
  view.camera.world_from_camera = moved({0, 0, distance + 1});
  const std::vector<Bounds> bounds(2, {vec3(-1), vec3(1)});
  return choose_levels(scene, list_levels(scene), rest_pose(scene), bounds, view);
}

TEST(Choice, TakesALevelWhereItsErrorMeetsTheLimit) {
  Scene scene = make_chain();
  const float start = 0.01F * 500 / std::tan(Camera().vertical_fov / 2);
  EXPECT_FLOAT_EQ(distance_for_pixels(0.01F, 1, {}, 1000), start);
  EXPECT_TRUE(shares_at(scene, -1)[0].whole());
  EXPECT_TRUE(shares_at(scene, 0.99F * start)[0].whole());
  EXPECT_NEAR(shares_at(scene, std::sqrt(kFadeRatio) * start)[1].high, 0.5, 0.02);
  EXPECT_TRUE(shares_at(scene, 1.01F * kFadeRatio * start)[1].whole());
  EXPECT_TRUE(shares_at(scene, 1.01F * start, {.height = 1000, .fade = false})[1].whole());
  EXPECT_TRUE(shares_at(scene, start, {.height = 1000, .error = 2})[1].whole());
  EXPECT_TRUE(shares_at(scene, 1e9F, {.height = 1000, .error = 0})[0].whole());
  EXPECT_TRUE(shares_at(scene, 0, {.camera = {.orthographic_half_height = 10}, .height = 1000})[1].whole());
  scene.nodes[0].parent_from_node = scaled({1, -3, 1});
  EXPECT_TRUE(shares_at(scene, 2.9F * start)[0].whole());
}

TEST(Choice, SharesOutEveryPixelOnceAndMovesSmoothly) {
  const Scene scene = make_chain();
  std::vector<Share> before = shares_at(scene, 10);
  for (int step = 0; step < 1000; ++step) {
    const std::vector<Share> shares = shares_at(scene, 10 * std::pow(1.003F, static_cast<float>(step)));
    float reached = 0;
    for (size_t at = shares.size(); at-- > 0;) {
      ASSERT_NEAR(shares[at].high - shares[at].low, before[at].high - before[at].low, 0.07) << step;
      if (!shares[at].drawn()) continue;
      ASSERT_EQ(shares[at].low, std::exchange(reached, shares[at].high)) << step;
    }
    ASSERT_EQ(reached, 1) << step;
    before = shares;
  }
  EXPECT_TRUE(before[3].whole());
}

class Stored : public testing::Test {
 protected:
  // Gives the scene's first node two levels, and writes them.
  void store(const Scene& original) {
    studio::BakeSource source = studio::decode_source(studio::export_scene(original).encode(), "in.glb");
    for (const float error : {0.03F, 0.1F}) add_simplified_level(source.scene, error);
    studio::GltfWriter writer(source.scene, source.document, source.origins);
    studio::write_lods(writer);
    written = source.scene;
    document = source.document;
  }

  Scene load() const { return decode_scene(document.encode(), "out.glb"); }
  Json& node() { return document.root["nodes"][0]; }

  Scene written;
  studio::GltfDocument document;
};

TEST_F(Stored, LevelsComeBackWithTheirJointsAndTargets) {
  store(make_arm());
  const Scene scene = load();
  expect_usable(scene);
  ASSERT_EQ(scene.nodes[0].levels.size(), 2U);
  const auto reach = [](Scene each, size_t level) {
    each.nodes[0].primitives = each.nodes[0].levels[level].primitives;
    return world_bounds(each, bent_arm(each, 1, 1));
  };
  for (size_t level = 0; level < 2; ++level) {
    EXPECT_EQ(scene.nodes[0].levels[level].error, written.nodes[0].levels[level].error);
    expect_near(reach(scene, level).low, reach(written, level).low);
    expect_near(reach(scene, level).high, reach(written, level).high);
  }
}

TEST_F(Stored, TheStandardExtensionAloneGivesTheSameLevels) {
  store(make_toy());
  node()["extensions"].erase("TP_lod");
  const Scene scene = load();
  EXPECT_TRUE(scene.warnings.empty());
  ASSERT_EQ(scene.nodes[0].levels.size(), 2U);
  EXPECT_NEAR(scene.nodes[0].levels[1].error, 0.1, 1e-5);
  EXPECT_EQ(count_triangles(scene, scene.nodes[0].levels[1].primitives),
            count_triangles(written, written.nodes[0].levels[1].primitives));

  node()["extras"]["MSFT_screencoverage"][2] = 1e-6;
  EXPECT_TRUE(load().nodes[0].levels.at(2).primitives.empty());
  node().erase("extras");
  EXPECT_TRUE(load().nodes[0].levels.empty());
  EXPECT_EQ(load().warnings.size(), 1U);
}

TEST_F(Stored, OtherViewersAreNotOfferedLevelsThatWouldLoseAChild) {
  Scene toy = make_toy();
  toy.nodes.push_back({.parent = 0, .primitives = toy.nodes[0].primitives});
  store(toy);
  EXPECT_FALSE(node()["extensions"].contains("MSFT_lod"));
  EXPECT_EQ(load().nodes[0].levels.size(), 2U);
}

TEST_F(Stored, ALaterVersionIsLeftOutWithAWarning) {
  store(make_toy());
  node()["extensions"] = {{"TP_lod", {{"version", 2}, {"levels", "anything"}}}};
  EXPECT_TRUE(load().nodes[0].levels.empty());
  EXPECT_EQ(load().warnings, std::vector<std::string>{"TP_lod is of version 2, and only 1 is read"});
}

TEST_F(Stored, DamageIsRefusedByName) {
  store(make_toy());
  const Json good = document.root;
  const auto with = [&](const char* place, const char* value) {
    document.root = good;
    document.root["extensions"]["TP_lod"] = Json::parse(R"({"version": 1, "proxies": [{"levels": [{"error": 1}]}]})");
    document.root[Json::json_pointer(place)] = Json::parse(value);
    return [&] { load(); };
  };
  EXPECT_TRUE(refuses(with("/nodes/0/extensions/TP_lod/levels/1/error", "0.001"), "levels[1]: its error is"));
  EXPECT_TRUE(refuses(with("/nodes/0/extensions/TP_lod/levels/0/mesh", "99"), "meshes[99] does not exist"));
  EXPECT_TRUE(refuses(with("/nodes/0/extensions/TP_lod/levels/0/impostorViews", "8"), "must be two triangles"));
  EXPECT_TRUE(refuses(with("/extensions/TP_lod/proxies/0/nodes", "[0, 0]"), "already in a proxy"));
  EXPECT_TRUE(refuses(with("/extensions/TP_lod/proxies/0/nodes", "[1]"), "nodes[1] is not in the scene"));
  EXPECT_TRUE(refuses(with("/extensions/TP_lod/proxies/0/proxies", "[0]"), "does not come before it"));
}

}  // namespace
}  // namespace render
