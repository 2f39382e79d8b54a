// First-fit placement of tensors, tried in a few orders.
#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tensorpass {
namespace {

constexpr size_t kMostFirstFitTensors = 2000;

uint64_t aligned(uint64_t bytes) { return (bytes + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment; }

// An empty tensor still gets a block, because kernels clamp their reads to a tensor's first element.
uint64_t block_bytes(const ArenaRequest& request) { return aligned(std::max<uint64_t>(request.bytes, 1)); }

ArenaLayout first_fit(std::span<const ArenaRequest> requests, const std::vector<size_t>& order) {
  ArenaLayout layout{.byte_offsets = std::vector<uint64_t>(requests.size())};
  std::vector<size_t> placed;  // by rising offset
  for (const size_t index : order) {
    const ArenaRequest& request = requests[index];
    uint64_t offset = 0;
    for (const size_t other : placed) {
      if (requests[other].last_step < request.first_step || requests[other].first_step > request.last_step) continue;
      if (offset + block_bytes(request) <= layout.byte_offsets[other]) break;
      offset = std::max(offset, layout.byte_offsets[other] + block_bytes(requests[other]));
    }
    layout.byte_offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, offset + block_bytes(request));
    const auto offset_of = [&](size_t other) { return layout.byte_offsets[other]; };
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), index);
  }
  return layout;
}

// Takes the tensors in the order of their first steps, each into the smallest block that has been given up and is large
// enough. It packs less tightly than first_fit, whose time grows with the square of the count.
ArenaLayout reuse_blocks(std::span<const ArenaRequest> requests, std::vector<size_t> order) {
  std::ranges::stable_sort(order, {}, [&](size_t i) { return requests[i].first_step; });
  ArenaLayout layout{.byte_offsets = std::vector<uint64_t>(requests.size())};
  using Block = std::pair<uint64_t, uint64_t>;  // its size and its offset
  std::multimap<int, Block> by_last_step;
  std::set<Block> spare;
  for (const size_t index : order) {
    const ArenaRequest& request = requests[index];
    while (!by_last_step.empty() && by_last_step.begin()->first < request.first_step) {
      spare.insert(by_last_step.extract(by_last_step.begin()).mapped());
    }
    Block block{block_bytes(request), layout.bytes};
    if (const auto found = spare.lower_bound({block.first, 0}); found != spare.end())
      block = spare.extract(found).value();
    layout.byte_offsets[index] = block.second;
    layout.bytes = std::max(layout.bytes, block.second + block.first);
    by_last_step.emplace(request.last_step, block);
  }
  return layout;
}

ArenaLayout guarded(std::span<const ArenaRequest> requests, uint64_t guard_bytes) {
  std::vector<ArenaRequest> widened(requests.begin(), requests.end());
  for (ArenaRequest& request : widened) request.bytes = block_bytes(request) + 2 * aligned(guard_bytes);
  ArenaLayout layout = lay_out_arena(widened);
  for (uint64_t& offset : layout.byte_offsets) offset += aligned(guard_bytes);
  return layout;
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const ArenaRequest> requests, uint64_t guard_bytes) {
  if (guard_bytes > 0) return guarded(requests, guard_bytes);

  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), size_t{0});
  if (requests.size() > kMostFirstFitTensors) return reuse_blocks(requests, std::move(order));
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return requests[i].bytes; });
  ArenaLayout largest_first = first_fit(requests, order);

  // Long-lived tensors, such as a U-Net's skips, split the free space less when they lie at the bottom.
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) {
    return requests[i].bytes * static_cast<uint64_t>(requests[i].last_step - requests[i].first_step + 1);
  });
  ArenaLayout longest_first = first_fit(requests, order);
  return longest_first.bytes < largest_first.bytes ? longest_first : largest_first;
}

}  // namespace tensorpass
