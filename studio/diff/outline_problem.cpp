// Records the steps that fit one mesh's outline to another's.
#include "studio/diff/outline_problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "embedded/outline_compare_comp_spv.h"
#include "embedded/outline_draw_comp_spv.h"
#include "embedded/outline_edges_comp_spv.h"
#include "embedded/outline_loss_comp_spv.h"
#include "render/scene/procedural.h"
#include "studio/diff/gpu_mesh.h"

namespace studio {
namespace {

constexpr uint32_t kOutlinesPerStep = 4, kOutlineStepsPerSubmission = 20;

// These are the structs of shaders/outline_problem.glsl.
struct OutlineView {
  glm::vec3 right, down;
  glm::vec2 center;
};

struct OutlineArguments {
  VkDeviceAddress views, points, indices, edges, moves, gradients, rays, gaps, slopes;
  uint32_t stand_in_triangles, triangles, edge_count, side;
};

// Each is rolled and shifted at random, so that no edge stays in line with the rays.
std::vector<OutlineView> outline_views(std::span<const glm::vec3> directions, uint32_t side) {
  render::Random random(0);
  std::vector<OutlineView> views;
  for (const glm::vec3& direction : directions) {
    const glm::vec3 right = glm::normalize(glm::cross(direction, random.direction()));
    const glm::vec2 shift{random.between(-0.5F, 0.5F), random.between(-0.5F, 0.5F)};
    views.push_back({right, glm::cross(direction, right), static_cast<float>(side) / 2 + shift});
  }
  return views;
}

// Points drift where no outline holds them, so a longer descent takes shorter steps.
std::vector<AdamSlot> point_slots(const std::vector<bool>& pinned, uint32_t steps) {
  constexpr float kFurthest = 1.5F;  // pixels along each axis
  const float rate = 0.16F / std::sqrt(static_cast<float>(steps));
  std::vector<AdamSlot> slots;
  for (const bool stays : pinned) slots.insert(slots.end(), 3, {stays ? 0 : rate, -kFurthest, kFurthest, 0.05F});
  return slots;
}

std::vector<glm::uvec4> edges_of(const Outlined& outlined) {
  std::vector<glm::uvec4> triangles;
  for (size_t at = 0; at < outlined.indices.size(); at += 3) {
    triangles.emplace_back(outlined.indices[at], outlined.indices[at + 1], outlined.indices[at + 2], 0);
  }
  std::vector<uint32_t> themselves(outlined.points.size());
  std::iota(themselves.begin(), themselves.end(), 0);
  return list_edges(triangles, themselves);
}

}  // namespace

OutlineProblem::OutlineProblem(const kit::Device& device)
    : device_(device),
      draw_(device, embedded::outline_draw_comp_spv),
      compare_(device, embedded::outline_compare_comp_spv),
      loss_(device, embedded::outline_loss_comp_spv),
      edges_(device, embedded::outline_edges_comp_spv),
      adam_(device),
      recorder_(device) {
  check_descent_support(device);
}

std::vector<glm::vec3> OutlineProblem::descend(const Outlined& original, const Outlined& stand_in,
                                               const OutlineDescent& descent) {
  Outlined both = stand_in;
  both.points.insert(both.points.end(), original.points.begin(), original.points.end());
  for (const uint32_t index : original.indices)
    both.indices.push_back(index + static_cast<uint32_t>(stand_in.points.size()));
  const std::vector<glm::uvec4> edge_list = edges_of(stand_in);
  const auto steps = static_cast<uint32_t>(descent.directions.size() / kOutlinesPerStep);
  const std::vector<AdamSlot> slots = point_slots(descent.pinned, steps);

  const uint32_t side = (descent.side + 7) / 8 * 8;
  const size_t pixels = size_t{kOutlinesPerStep} * side * side;
  const kit::Buffer views = kit::make_buffer(device_, outline_views(descent.directions, side)),
                    points = kit::make_buffer(device_, both.points), indices = kit::make_buffer(device_, both.indices),
                    edges = kit::make_buffer(device_, edge_list),
                    moves = kit::make_buffer(device_, std::vector<float>(slots.size())),
                    gradients(device_, slots.size() * sizeof(int64_t)), rays(device_, 2 * pixels * sizeof(uint64_t)),
                    gaps(device_, pixels * sizeof(float)), slopes(device_, pixels * sizeof(glm::vec2));
  const auto count = [](size_t items) { return static_cast<uint32_t>(items); };
  OutlineArguments arguments{views.address(),
                             points.address(),
                             indices.address(),
                             edges.address(),
                             moves.address(),
                             gradients.address(),
                             rays.address(),
                             gaps.address(),
                             slopes.address(),
                             count(stand_in.indices.size() / 3),
                             count(both.indices.size() / 3),
                             count(edge_list.size()),
                             side};

  const auto run = [&](kit::ComputeShader& shader, kit::Groups groups) {
    recorder_.barrier();
    shader.run(recorder_, {.push = arguments}, {groups.x, groups.y, kOutlinesPerStep});
  };
  adam_.start(slots, steps);
  while (adam_.steps_left() > 0) {
    recorder_.begin();
    for (uint32_t step = std::min(adam_.steps_left(), kOutlineStepsPerSubmission); step > 0; --step) {
      record_fill(device_, recorder_, rays, 0);
      record_fill(device_, recorder_, gradients, 0);
      run(draw_, {linear_groups(both.indices.size() / 3)});
      run(compare_, {side / 8, side / 8});
      run(loss_, {side / 8, side / 8});
      run(edges_, {linear_groups(edge_list.size())});
      recorder_.barrier();
      adam_.record_step(recorder_, moves.address(), gradients.address());
      recorder_.barrier();
      arguments.views += kOutlinesPerStep * sizeof(OutlineView);
    }
    recorder_.submit();
  }
  return download_items<glm::vec3>(device_, moves);
}

}  // namespace studio
