// Outlines and textures whose right answers are known.
#include <gtest/gtest.h>

#include "render/scene/procedural.h"
#include "studio/bake/views/views.h"
#include "studio/diff/outline_problem.h"
#include "studio/diff/texture_problem.h"
#include "studio/light/light.h"
#include "studio/support.h"

namespace studio {
namespace {

// Three-sided and open, along Y.
Outlined rope(float radius, float x) {
  Outlined mesh;
  for (uint32_t side = 0; side < 3; ++side) {
    const float angle = 2 * kPi * static_cast<float>(side) / 3;
    for (const float y : {-5.0F, 5.0F})
      mesh.points.emplace_back(x + radius * std::cos(angle), y, radius * std::sin(angle));
    for (const uint32_t corner : {0, 1, 2, 2, 1, 3}) mesh.indices.push_back((2 * side + corner) % 6);
  }
  return mesh;
}

TEST(Refining, MovesAndWidensARopeThatIsThinnerThanAPixel) {
  const Outlined original = rope(0.2F, 0.4F), stand_in = rope(0.1F, 0);
  OutlineDescent descent{16, {}, std::vector<bool>(6)};
  render::Random random(1);
  for (int view = 0; view < 2400; ++view) descent.directions.push_back(random.direction());
  OutlineProblem problem(test_device());
  const std::vector<glm::vec3> moves = problem.descend(original, stand_in, descent);
  float middle = 0, girth = 0;
  for (size_t at = 0; at < 6; ++at) {
    const size_t next = (at + 2) % 6;
    const glm::vec3 edge = stand_in.points[at] + moves[at] - stand_in.points[next] - moves[next];
    middle += (stand_in.points[at] + moves[at]).x / 6;
    girth += glm::length(glm::vec2(edge.x, edge.z)) / 2;
  }
  EXPECT_NEAR(middle, 0.4, 0.05);
  EXPECT_NEAR(girth, 3 * std::sqrt(3.0) * 0.2, 0.1);

  descent.pinned[0] = true;
  descent.directions.resize(40);
  EXPECT_EQ(problem.descend(original, stand_in, descent)[0], glm::vec3(0));
}

// It faces +Z, and its texture is upright.
std::shared_ptr<const render::GpuScene> matte_square(const glm::vec3& color, const glm::vec3& normal) {
  render::Scene scene{.indices = {0, 1, 2, 2, 1, 3},
                      .primitives = {{.index_count = 6}},
                      .materials = {{.base_color = {color, 1}, .metallic = 0, .specular = 0}},
                      .nodes = {{.primitives = {0}}}};
  for (const glm::vec2 uv : {glm::vec2(0, 0), glm::vec2(0, 1), glm::vec2(1, 0), glm::vec2(1, 1)}) {
    scene.vertices.push_back({.position = {uv.x - 0.5F, 0.5F - uv.y, 0}, .normal = normal, .uv0 = uv});
  }
  return std::make_shared<render::GpuScene>(test_device(), std::move(scene));
}

TEST(Refining, FindsASurfacesColourAndNormal) {
  const glm::vec3 color(0.4F, 0.25F, 0.2F), normal = glm::normalize(glm::vec3(0.3F, -0.2F, 1)), grey(0.3F);
  TextureProblem problem(test_device(), {matte_square(color, normal),
                                         matte_square(grey, {0, 0, 1}),
                                         nullptr,
                                         {{4, 4}, std::vector<FittedTexel>(16, {glm::sqrt(grey)})},
                                         12});
  render::Random random(2);
  for (int view = 0; view < 8; ++view) {
    const auto in_front = [&] { return glm::normalize(glm::vec3(0, 0, 1.5F) + random.direction()); };
    problem.add_view(camera_at(glm::vec3(0), in_front(), 10, 1.2F), {{glm::vec3(0.3F)}, {in_front(), glm::vec3(2)}});
  }
  for (const FittedTexel& texel : problem.descend(120).texels) {
    // A brighter colour with a little metalness looks the same.
    EXPECT_LT(glm::distance(texel.root_color * texel.root_color * (1 - texel.finish.y), color), 0.02);
    EXPECT_LT(glm::distance(texel.normal, glm::vec2(normal)), 0.04);
  }
}

}  // namespace
}  // namespace studio
