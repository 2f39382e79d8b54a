// Convolution on tensor cores. The weights are operand A, in registers; pixels are operand B, in shared memory, where a
// tap is only an offset. A workgroup stays resident and takes tile after tile. A tile's source planes arrive in stages,
// through a ring that runs ahead into the next tile.
#include <generated/constants>
#include <generated/warp>

const int kThreads = 32 * kWarps;
// A lane holds two neighbouring pixels of one channel, for each of a matrix's two units.
using Sums = float[kWarpRows][kColumns / 8][4];

#include <generated/wgmma>

// Keeps the compiler from moving uses of the sums across a wait for asynchronous products.
DEVICE void pin(Sums (&acc)[kMatrices]) {
#if WGMMA
  UNROLL for (Sums& sums : acc) UNROLL for (auto& row : sums) UNROLL for (auto& run : row) {
    asm volatile("" : "+f"(run[0]), "+f"(run[1]), "+f"(run[2]), "+f"(run[3]));
  }
#endif
}

struct Place {
  int image, site_y, site_x;
};

DEVICE Place locate(const Arguments& args, int tile) {
  int image, site_y, site_x;
#include <generated/locate_tile>
  return {image, site_y, site_x};
}

DEVICE void load_stage(const Arguments& args, int group, const Place& place, int tile_stage, uint slot) {
  const auto [image, site_y, site_x] = place;
#include <generated/loaders>
}

KERNEL(kThreads, kWorkgroupsPerMultiprocessor) {
  __shared__ __align__(128) Cell ring[kSlots * kSlotCells];
  const uint first_slot = __cvta_generic_to_shared(ring);
  const auto next_slot = [&](uint slot) { return slot == (kSlots - 1) * kSlotCells * 16 ? 0 : slot + kSlotCells * 16; };

  const int lane = thread_index() % 32;
  const int plane_warp = threadIdx.x / 32 % kPlaneWarps;
  const int first_row = kWarps == kPlaneWarps ? 0 : threadIdx.x / 32 / kPlaneWarps * kWarpRows;
  const int group = blockIdx.x % kGroups;
  const int first_tile = blockIdx.x / kGroups, tile_stride = gridDim.x / kGroups;
  int tiles;
  {
#include <generated/count_tiles>
  }

  int load_tile = first_tile;
  uint load_slot = 0, read_slot = 0;
  Place load_place;
  const auto prefetch = [&](int tile_stage) {
    if (load_tile < tiles) {
      if (tile_stage == 0) load_place = locate(args, load_tile);
      load_stage(args, group, load_place, tile_stage, first_slot + load_slot);
    }
    commit_copies();
    load_slot = next_slot(load_slot);
    if (tile_stage == kStages - 1) load_tile += tile_stride;
  };
#pragma unroll 1
  for (int ahead = 0; ahead < kSlots - 1; ++ahead) prefetch(ahead % kStages);

  // Resident weights stay in `weights`. Streamed ones wait in `arriving` while the batch before them is in use.
  const Cell* fragments = advance(args.constants, args.words[0]) + (group * kPlaneWarps + plane_warp) * kFragments * 32 + lane;
  Cell weights[kHeldFragments], arriving[kHeldFragments];
  UNROLL for (int f = 0; f < kHeldFragments; ++f) weights[f] = arriving[f] = load_fragment(fragments + f * 32);
  const auto take_batch = [&](int next_first, int next_count) {
    const Cell* next = fragments + (next_first == kFragments ? 0 : next_first * 32);
    UNROLL for (int f = 0; f < kHeldFragments; ++f) {
      weights[f] = arriving[f];
      if (f < next_count) arriving[f] = load_fragment(next + f * 32);
    }
  };

  for (int tile = first_tile; tile < tiles; tile += tile_stride) {
    const auto [image, site_y, site_x] = locate(args, tile);
    if (lane < kWarpRows * kColumns / 8) {
      const int y = site_y + first_row + lane / (kColumns / 8), x = site_x + lane % (kColumns / 8) * 8;
#include <generated/anticipate_operands>
    }

    Sums acc[kMatrices] = {};
    pin(acc);
#include <generated/segments>
    pin(acc);

    UNROLL for (int r = 0; r < kWarpRows; ++r) UNROLL for (int g = 0; g < kColumns / 8; ++g) {
      const int y = site_y + first_row + r, x = site_x + 8 * g;
#include <generated/finish>
    }
  }
}
