// What simplification keeps: shape, seams, borders, deformation and thin things. None of this needs a GPU.
#include <set>

#include "lod/shapes.h"
#include "studio/bake/mesh/subjects.h"

namespace render {
namespace {

namespace lod = studio::lod;
using glm::vec2;
using Corners = std::array<vec3, 3>;

std::vector<Corners> triangles_of(const lod::Mesh& mesh) {
  std::vector<Corners> triangles(mesh.triangle_count());
  for (size_t at = 0; at < mesh.indices.size(); ++at)
    triangles[at / 3][at % 3] = mesh.vertices[mesh.indices[at]].vertex.position;
  return triangles;
}

std::vector<Corners> posed_triangles(const Scene& scene, uint32_t index, const Pose& pose) {
  const Primitive& primitive = scene.primitives[index];
  const std::vector<Vertex> vertices = deform(scene, make_instance(scene, 0, index), pose);
  std::vector<Corners> triangles(primitive.index_count / 3);
  for (size_t at = 0; at < primitive.index_count; ++at) {
    triangles[at / 3][at % 3] = vertices[scene.indices[primitive.first_index + at] - primitive.first_vertex].position;
  }
  return triangles;
}

float distance_to(const Corners& triangle, const vec3& point) {
  const vec3 normal = lod::unit_or_zero(glm::cross(triangle[1] - triangle[0], triangle[2] - triangle[0]));
  float nearest = INFINITY;
  bool over = true;
  for (size_t i = 0; i < 3; ++i) {
    const vec3 edge = triangle[(i + 1) % 3] - triangle[i], offset = point - triangle[i];
    over = over && glm::dot(glm::cross(edge, offset), normal) > 0;
    nearest = std::min(
        nearest, glm::distance(offset, edge * glm::clamp(glm::dot(offset, edge) / glm::dot(edge, edge), 0.0F, 1.0F)));
  }
  return over ? std::abs(glm::dot(point - triangle[0], normal)) : nearest;
}

// From any corner of the first to the second.
float furthest(std::span<const Corners> from, std::span<const Corners> to) {
  float most = 0;
  for (const Corners& each : from) {
    float least = INFINITY;
    for (const Corners& triangle : to) least = std::min(least, distance_to(triangle, each[0]));
    most = std::max(most, least);
  }
  return most;
}

float area_of(std::span<const Corners> triangles) {
  float area = 0;
  for (const Corners& each : triangles) area += glm::length(glm::cross(each[1] - each[0], each[2] - each[0])) / 2;
  return area;
}

// Those that no other triangle has the other way round.
size_t open_edges(std::span<const Corners> triangles) {
  std::map<std::array<float, 6>, int> balance;
  for (const Corners& each : triangles) {
    for (size_t i = 0; i < 3; ++i) {
      const vec3 a = each[i], b = each[(i + 1) % 3];
      ++balance[{a.x, a.y, a.z, b.x, b.y, b.z}];
      --balance[{b.x, b.y, b.z, a.x, a.y, a.z}];
    }
  }
  return std::ranges::count_if(balance, [](const auto& entry) { return entry.second > 0; });
}

vec3 on_ball(vec2 uv) {
  const float ring = std::sin(uv.y * kFullCircle / 2);
  return {ring * std::sin(uv.x * kFullCircle), -std::cos(uv.y * kFullCircle / 2), ring * std::cos(uv.x * kFullCircle)};
}

TEST(Simplifier, KeepsABallClosedWithItsMaterialsAndTheirSeams) {
  SceneBuilder shapes;
  for (const float half : {0.0F, 1.0F}) {
    shapes.surface(shapes.add_material(kRed), {32, 8}, {1, 1},
                   [&](vec2 uv) { return on_ball({uv.x, (uv.y + half) / 2}); });
  }
  const Scene scene = std::move(shapes).finish();
  const lod::Mesh mesh = simplified(scene, 0.06F);
  const std::vector<Corners> before = triangles_of(lod::gather(scene, scene.nodes[0].primitives)),
                             after = triangles_of(mesh);
  EXPECT_LT(after.size(), before.size() / 3);
  EXPECT_LT(furthest(before, after), 0.06F);
  EXPECT_EQ(open_edges(after), 0U);
  for (size_t first = 0; first < mesh.indices.size(); first += 3) {
    for (size_t i = 0; i < 3; ++i) {
      const lod::MeshVertex &corner = mesh.vertices[mesh.indices[first + i]],
                            &lead = mesh.vertices[mesh.indices[first]];
      ASSERT_EQ(corner.material, lead.material);
      ASSERT_GT(corner.vertex.position.y * (corner.material == 0 ? -1 : 1), -1e-4F);
      ASSERT_LT(std::abs(corner.vertex.uv0.x - lead.vertex.uv0.x), 0.5F) << "a triangle spans the texture's seam";
    }
  }
}

TEST(Simplifier, KeepsASheetsOutlineAndPinsWhereItMeetsAnotherNode) {
  SceneBuilder shapes;
  const auto material = shapes.add_material(kRed);
  for (const float x : {0.0F, 1.0F}) {
    shapes.surface(material, {16, 16}, {1, 1}, [](vec2 uv) { return vec3(uv, 0.05F * std::sin(5 * uv.y)); });
    shapes.end_node({x, 0, 0});
  }
  const Scene scene = std::move(shapes).finish();
  const lod::Mesh left = lod::find_subjects(scene).at(0).simplifier.simplify(0.03F);
  std::set<float> joined, free;
  for (const lod::MeshVertex& each : left.vertices) {
    if (each.vertex.position.x == 1) joined.insert(each.vertex.position.y);
    if (each.vertex.position.x == 0) free.insert(each.vertex.position.y);
  }
  EXPECT_EQ(joined.size(), 17U);
  EXPECT_LT(free.size(), 9U);
  EXPECT_TRUE(free.contains(0) && free.contains(1));
  EXPECT_NEAR(area_of(triangles_of(left)), 1.01, 0.02);
}

// At rest the arm is a plain tube, whose rings could all go.
TEST(Simplifier, KeepsWhatBendsAndSwells) {
  Scene arm = make_arm();
  add_simplified_level(arm, 0.03F);
  const uint32_t level = arm.nodes[0].levels[0].primitives.at(0);
  EXPECT_LT(arm.primitives[level].index_count, arm.primitives[0].index_count / 2);
  for (const Pose& pose : {bent_arm(arm, 1.2F, 0), bent_arm(arm, 0, 1)}) {
    EXPECT_LT(furthest(posed_triangles(arm, 0, pose), posed_triangles(arm, level, pose)), 0.06F);
  }
}

TEST(Simplifier, KeepsTheWidthOfARopeThatIsFarThinnerThanTheError) {
  SceneBuilder shapes;
  shapes.tube(shapes.add_material(kRed), 0.005F, 64, [](float t) { return vec3(10 * t, 2 * t * t, 0); });
  const Scene scene = std::move(shapes).finish();
  const std::vector<Corners> before = triangles_of(lod::gather(scene, scene.nodes[0].primitives));
  const std::vector<Corners> after = triangles_of(simplified(scene, 0.05F));
  EXPECT_LT(after.size(), before.size() / 8);
  EXPECT_NEAR(area_of(after) / area_of(before), 1, 0.15);
  EXPECT_LT(furthest(before, after), 0.1F);
}

TEST(Simplifier, ThinsOutLeavesAndKeepsTheirArea) {
  SceneBuilder shapes;
  const auto leaf = shapes.add_material({.double_sided = true});
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const vec3 along = random.direction() * 0.02F;
    shapes.quad(leaf, random.direction(), along, glm::normalize(glm::cross(along, random.direction())) * 0.02F);
  }
  const Scene scene = std::move(shapes).finish();
  const std::vector<Corners> after = triangles_of(simplified(scene, 0.06F));
  EXPECT_LT(after.size(), 400U);
  EXPECT_NEAR(area_of(after), 2000 * 0.02 * 0.02, 0.03);
  vec3 mean(0);
  for (const Corners& each : after) mean += each[0] / static_cast<float>(after.size());
  EXPECT_LT(glm::length(mean), 0.1F);
}

TEST(Simplifier, GivesTheSameAtAnyScale) {
  const size_t usual = simplified(make_toy(), 0.05F).triangle_count();
  for (const float scale : {1e-6F, 1e6F}) {
    Scene toy = make_toy();
    for (Vertex& vertex : toy.vertices) vertex.position *= scale;
    EXPECT_NEAR(simplified(toy, 0.05F * scale).triangle_count(), usual, usual * 0.1) << scale;
  }
}

TEST(Groups, HoldOnlyWhatMovesTogether) {
  Scene scene{.nodes = std::vector<Node>(45)};
  std::map<uint32_t, vec3> centers;
  for (uint32_t node = 0; node < scene.nodes.size(); ++node) centers[node] = vec3(node * 7 % 45, 0, 0);
  scene.animations = {{.channels = {{.node = 40}, {.node = 44}}}};
  scene.nodes[41].parent = 40;
  scene.nodes[42].parent = scene.nodes[43].parent = 41;
  const std::vector<lod::Group> groups = lod::find_groups(scene, centers);
  ASSERT_EQ(groups.size(), 6U);
  for (const lod::Group& group : std::span(groups).first(4)) {
    ASSERT_EQ(group.members.size(), 10U);
    EXPECT_LT(centers[group.members.back().node].x - centers[group.members.front().node].x, 14);
  }
  EXPECT_EQ(groups[4].members.size(), 40U);
  EXPECT_FALSE(groups[4].anchor);
  EXPECT_EQ(groups[5].anchor, 40U);
  EXPECT_EQ(groups[5].members.size(), 4U);
}

}  // namespace
}  // namespace render
