// Places tensors in one block of memory, knowing only their sizes and lifetimes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tensorpass {

inline constexpr uint64_t kArenaAlignment = 256;

struct ArenaRequest {
  uint64_t bytes = 0;
  int first_step = 0, last_step = 0;  // inclusive
};

struct ArenaLayout {
  std::vector<uint64_t> byte_offsets;  // one per request
  uint64_t bytes = 0;
};

// Tensors whose lifetimes do not meet share memory. While it lives, each has `guard_bytes` of its own on both sides.
ArenaLayout lay_out_arena(std::span<const ArenaRequest> requests, uint64_t guard_bytes = 0);

}  // namespace tensorpass
