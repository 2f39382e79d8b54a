// The frame graph's barriers and aliasing, with no GPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "render/graph/plan.h"

namespace render {
namespace {

constexpr Resource kA{0}, kB{1}, kC{2};
constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

Use reads(Resource resource) { return {resource, Access::ComputeRead}; }
Use writes(Resource resource) { return {resource, Access::ComputeWrite}; }

GraphPlan plan_of(Lifetime lifetime, const std::vector<std::vector<Use>>& uses, size_t resource_count = 3) {
  std::vector<PassUses> passes;
  for (const std::vector<Use>& each : uses) passes.push_back({"pass", each});
  return plan_graph(std::vector<ResourceInfo>(resource_count, {"image", lifetime, 100}), passes);
}

TEST(FrameGraph, OnlyHazardsGetBarriers) {
  const GraphPlan plan = plan_of(Lifetime::Kept, {{{kA, Access::ColorTarget}},
                                                  {writes(kB)},
                                                  {reads(kA)},
                                                  {reads(kA), writes(kC)},
                                                  {{kA, Access::CopyRead}},
                                                  {{kA, Access::CopyWrite}}});
  for (const size_t pass : {0, 1, 3}) EXPECT_EQ(plan.barriers[pass].source_stages, 0U) << pass;
  EXPECT_EQ(plan.barriers[2].source_stages, VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT);
  EXPECT_EQ(plan.barriers[2].source_access, VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT);
  EXPECT_EQ(plan.barriers[2].target_stages, kCompute);
  EXPECT_EQ(plan.barriers[4].target_access, VK_ACCESS_TRANSFER_READ_BIT) << "a reader in a new stage waits too";
  EXPECT_NE(plan.barriers[5].source_stages & kCompute, 0U) << "a writer waits for the readers";
  EXPECT_TRUE(plan.slots.empty());
}

TEST(FrameGraph, AChainNeedsTwoAllocations) {
  const GraphPlan plan =
      plan_of(Lifetime::Scratch, {{writes(kA)}, {reads(kA), writes(kB)}, {reads(kB), writes(kC)}, {reads(kC)}});
  EXPECT_EQ(plan.slots, (std::vector<std::vector<Resource>>{{kA, kC}, {kB}}));
  EXPECT_EQ(plan.barriers[0].discards, std::vector{kA});
  EXPECT_TRUE(plan.barriers[1].discards.empty());
  EXPECT_EQ(plan.barriers[2].discards, std::vector{kC});
}

TEST(FrameGraph, AnAliasWaitsForTheImageBeforeIt) {
  const GraphPlan plan = plan_of(Lifetime::Scratch, {{writes(kA)}, {{kA, Access::CopyRead}}, {writes(kB)}});
  EXPECT_NE(plan.barriers[2].source_stages & VK_PIPELINE_STAGE_TRANSFER_BIT, 0U);
}

TEST(FrameGraph, ReadingScratchThatNothingWroteIsAnError) {
  EXPECT_THROW(plan_of(Lifetime::Scratch, {{writes(kA)}, {reads(kB)}}), std::logic_error);
}

// Plays the passes against memory: each read must find what was last written to that resource, behind a barrier.
TEST(FrameGraph, RandomGraphsKeepTheirContents) {
  constexpr uint32_t kPasses = 12;
  std::mt19937 random(1);
  size_t allocations = 0;
  for (int graph = 0; graph < 100; ++graph) {
    std::vector<std::vector<Use>> uses{{writes(kA)}};
    for (uint32_t pass = 1; pass < kPasses; ++pass) {
      uses.push_back({reads(static_cast<Resource>(random() % pass)), writes(Resource{pass})});
    }
    const GraphPlan plan = plan_of(Lifetime::Scratch, uses, kPasses);
    std::vector<Resource> holds(plan.slots.size());
    const auto memory_of = [&](Resource resource) -> Resource& {
      const auto has = [&](const std::vector<Resource>& slot) { return std::ranges::count(slot, resource) == 1; };
      return holds.at(std::ranges::find_if(plan.slots, has) - plan.slots.begin());
    };
    uint32_t last_barrier = 0;
    for (uint32_t pass = 0; pass < kPasses; ++pass) {
      if (plan.barriers[pass].source_stages != 0) last_barrier = pass;
      memory_of(Resource{pass}) = Resource{pass};
      if (pass == 0) continue;
      const Resource source = uses[pass][0].resource;
      ASSERT_EQ(memory_of(source), source);
      ASSERT_GT(last_barrier, static_cast<uint32_t>(source));
    }
    allocations += plan.slots.size();
  }
  EXPECT_LT(allocations, 100 * kPasses / 2);
}

}  // namespace
}  // namespace render
