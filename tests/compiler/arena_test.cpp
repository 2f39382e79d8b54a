// The arena never lets live tensors meet, and reuses what is dead.
#include "plan/arena.h"

#include <gtest/gtest.h>

#include <random>

namespace tensorpass {
namespace {

std::vector<ArenaRequest> random_requests(unsigned seed, size_t count = 40) {
  std::mt19937 random(seed);
  std::vector<ArenaRequest> requests(count);
  for (ArenaRequest& request : requests) {
    const int first = static_cast<int>(random() % (count * 3 / 4));
    request = {random() % 5000, first, first + static_cast<int>(random() % 8)};
  }
  return requests;
}

// The least distance between two tensors whose lifetimes meet.
int64_t least_gap(const std::vector<ArenaRequest>& requests, const ArenaLayout& layout) {
  int64_t least = INT64_MAX;
  for (size_t a = 0; a < requests.size(); ++a) {
    for (size_t b = 0; b < requests.size(); ++b) {
      const bool apart =
          requests[a].last_step < requests[b].first_step || requests[b].last_step < requests[a].first_step;
      if (a == b || apart || layout.byte_offsets[a] > layout.byte_offsets[b]) continue;
      least =
          std::min(least, static_cast<int64_t>(layout.byte_offsets[b] - layout.byte_offsets[a] - requests[a].bytes));
    }
  }
  return least;
}

TEST(Arena, LiveTensorsNeverOverlap) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const std::vector<ArenaRequest> requests = random_requests(seed);
    const ArenaLayout layout = lay_out_arena(requests);
    EXPECT_GE(least_gap(requests, layout), 0) << "seed " << seed;
    for (size_t i = 0; i < requests.size(); ++i) {
      EXPECT_EQ(layout.byte_offsets[i] % kArenaAlignment, 0U);
      EXPECT_LE(layout.byte_offsets[i] + requests[i].bytes, layout.bytes);
    }
  }
}

TEST(Arena, ThousandsOfTensorsAreKeptApartAndReused) {
  const std::vector<ArenaRequest> requests = random_requests(0, 2500);
  const ArenaLayout layout = lay_out_arena(requests);
  EXPECT_GE(least_gap(requests, layout), 0);
  EXPECT_LT(layout.bytes, 40 * 5000U);
}

TEST(Arena, AChainTakesTwoTensors) {
  std::vector<ArenaRequest> chain;
  for (int step = 0; step < 20; ++step) chain.push_back({1024, step, step + 1});
  EXPECT_EQ(lay_out_arena(chain).bytes, 2048U);
}

TEST(Arena, GuardsSurroundEveryTensor) {
  const std::vector<ArenaRequest> requests = random_requests(1);
  const ArenaLayout layout = lay_out_arena(requests, 300);
  EXPECT_GE(least_gap(requests, layout), 600);
  for (size_t i = 0; i < requests.size(); ++i) {
    EXPECT_GE(layout.byte_offsets[i], 300U);
    EXPECT_GE(layout.bytes, layout.byte_offsets[i] + requests[i].bytes + 300);
  }
}

}  // namespace
}  // namespace tensorpass
