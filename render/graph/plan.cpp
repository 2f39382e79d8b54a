// Places scratch resources by their lifetimes, and then follows each allocation's hazards through the passes.
#include "render/graph/plan.h"

#include <algorithm>
#include <stdexcept>

namespace render {
namespace {

struct Scope {
  VkPipelineStageFlags stages = 0;
  VkAccessFlags reads = 0, writes = 0;
};

Scope scope_of(Access access) {
  constexpr VkAccessFlags kShaderReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT;
  switch (access) {
    case Access::ComputeRead: return {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, kShaderReads};
    case Access::ComputeWrite: return {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, kShaderReads, VK_ACCESS_SHADER_WRITE_BIT};
    case Access::DrawRead:
      return {VK_PIPELINE_STAGE_VERTEX_SHADER_BIT | VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT, kShaderReads};
    case Access::ColorTarget:
      return {VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT, VK_ACCESS_COLOR_ATTACHMENT_READ_BIT,
              VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT};
    case Access::DepthTarget:
      return {VK_PIPELINE_STAGE_EARLY_FRAGMENT_TESTS_BIT | VK_PIPELINE_STAGE_LATE_FRAGMENT_TESTS_BIT,
              VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_READ_BIT, VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT};
    case Access::CopyRead: return {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT};
    case Access::CopyWrite: break;
  }
  return {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, VK_ACCESS_TRANSFER_WRITE_BIT};
}

// The first and the last pass that use a scratch resource.
struct Life {
  Resource resource;
  uint64_t bytes;
  size_t first, last;
};

std::vector<Life> find_lives(std::span<const ResourceInfo> resources, std::span<const PassUses> passes) {
  std::vector<Life> lives;
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    for (const Use& use : passes[pass].uses) {
      const ResourceInfo& info = resources[static_cast<size_t>(use.resource)];
      if (info.lifetime == Lifetime::Kept) continue;
      if (const auto life = std::ranges::find(lives, use.resource, &Life::resource); life != lives.end()) {
        life->last = pass;
      } else if (scope_of(use.access).writes != 0) {
        lives.push_back({use.resource, info.bytes, pass, pass});
      } else {
        throw std::logic_error("the pass '" + passes[pass].name + "' reads '" + info.name + "' before it is written");
      }
    }
  }
  return lives;
}

// The largest go first, so that a slot is as large as its first member.
std::vector<std::vector<Life>> assign_slots(std::vector<Life> lives) {
  std::ranges::stable_sort(lives, std::greater(), &Life::bytes);
  std::vector<std::vector<Life>> slots;
  for (const Life& life : lives) {
    const auto overlaps = [&](const Life& other) { return other.first <= life.last && life.first <= other.last; };
    const auto slot =
        std::ranges::find_if(slots, [&](const auto& members) { return std::ranges::none_of(members, overlaps); });
    (slot != slots.end() ? *slot : slots.emplace_back()).push_back(life);
  }
  return slots;
}

// What has been done to one allocation since it was last written.
class Hazards {
 public:
  void require(const Scope& scope, Barrier& barrier) const {
    const bool writes = scope.writes != 0;
    const VkPipelineStageFlags sources = writer_.stages | (writes ? readers_ : 0);
    if (sources == 0 || (!writes && (scope.stages & ~readers_) == 0)) return;
    barrier.source_stages |= sources;
    barrier.source_access |= writer_.writes;
    barrier.target_stages |= scope.stages;
    barrier.target_access |= scope.reads | scope.writes;
  }

  void note(const Scope& scope) {
    readers_ = scope.writes != 0 ? 0 : readers_ | scope.stages;
    if (scope.writes != 0) writer_ = scope;
  }

 private:
  Scope writer_;
  VkPipelineStageFlags readers_ = 0;  // each of which has waited for the writer
};

}  // namespace

GraphPlan plan_graph(std::span<const ResourceInfo> resources, std::span<const PassUses> passes) {
  GraphPlan plan{.barriers = std::vector<Barrier>(passes.size())};
  std::vector<Hazards> allocations(resources.size());
  std::vector<Hazards*> hazards_of;
  for (Hazards& own : allocations) hazards_of.push_back(&own);
  for (const std::vector<Life>& slot : assign_slots(find_lives(resources, passes))) {
    std::vector<Resource>& members = plan.slots.emplace_back();
    for (const Life& life : slot) {
      members.push_back(life.resource);
      hazards_of[static_cast<size_t>(life.resource)] = &allocations[static_cast<size_t>(slot.front().resource)];
      if (slot.size() > 1) plan.barriers[life.first].discards.push_back(life.resource);
    }
  }
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    // A pass that reads and writes one allocation counts as its writer, in all its stages.
    std::vector<std::pair<Hazards*, Scope>> touched;
    for (const Use& use : passes[pass].uses) {
      Hazards* hazards = hazards_of[static_cast<size_t>(use.resource)];
      auto entry = std::ranges::find(touched, hazards, &decltype(touched)::value_type::first);
      Scope& sum = entry != touched.end() ? entry->second : touched.emplace_back(hazards, Scope{}).second;
      const Scope scope = scope_of(use.access);
      sum = {sum.stages | scope.stages, sum.reads | scope.reads, sum.writes | scope.writes};
    }
    for (const auto& [hazards, scope] : touched) {
      hazards->require(scope, plan.barriers[pass]);
      hazards->note(scope);
    }
  }
  return plan;
}

}  // namespace render
