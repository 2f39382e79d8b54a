// A multiprocessor's time for a tile is about that of its busiest resource, or of one workgroup's own chain of waits.
// The rates are a least-squares fit to timings on an H200, but for GLSL's cache_write, which is an estimate. They only
// rank tilings, and tuning overrules them.
#include "plan/cost_model.h"

#include <algorithm>
#include <cmath>

namespace tensorpass::compiler {
namespace {

constexpr int kRegisterFile = 65536, kMostRegisters = 255;
constexpr int kOtherRegisters = 40;        // for addresses, cursors and pixels in flight
constexpr int kMostListedProducts = 1200;  // more take seconds to compile, and overflow the instruction cache
constexpr int kMostSlots = 6, kMostBatchFragments = 12;

constexpr double kL1Cells = 8000;

// In clock cycles.
struct Rates {
  double pixel, weight, staging, output;        // of shared memory and the L1 cache, for a cell
  double cache_read, cache_write, weight_miss;  // of the L2 cache, for a cell
  double own_products;                          // the share of its products' time that a workgroup waits
  double stage, shallow_ring, batch, tile;      // a workgroup's waits
  double accumulator, copy_issue;               // its instructions
};
constexpr Rates kCudaRates{0.14, 0.14, 0.17, 0.22, 0.32, 0.92, 0.26, 0.49, 230, 5100, 250, 130, 11, 1.3};
constexpr Rates kGlslRates{0.14, 0.67, 0.55, 0.62, 0.09, 1.5, 0.3, 1.1, 250, 530, 47, 1700, 6, 1.1};

double cube(double x) { return x * x * x; }

// What one workgroup does for one tile.
struct TileWork {
  double warp_products = 0;  // of 16 channels, 8 pixels and a depth of 16, by one warp
  double pixel_cells = 0;    // read from shared memory, by all warps
  double weight_cells = 0;   // read by one warp
  double staged_cells = 0, output_cells = 0;
  int stage_products = 0;  // summed over the segments
  int stages = 0, fragments = 0, most_fragments = 0;
  int slot_cells = 0;    // the largest stage
  int accumulators = 0;  // per thread
};

TileWork count_tile_work(const ConvWork& work, const Tiling& tiling, int lanes) {
  const WarpOutputs& outputs = tiling.outputs;
  const int warp_sites = tiling.warp_rows * tiling.columns;
  const int fragment_cells = outputs.units_per_matrix * outputs.cells_per_step * kCellChannels;
  TileWork tile{.accumulators =
                    outputs.phases[0] * outputs.phases[1] * outputs.planes * kCellChannels * warp_sites / lanes};
  tile.output_cells = 1.0 * tile.accumulators * lanes * tiling.warps() / kCellChannels;
  for (const SegmentWork& part : work.segments) {
    const Segment& segment = part.segment;
    const StagedTile staged = staged_tile(work.form->sources[segment.source], part.window, segment.planes, tiling);
    const int rows_read = std::min(part.steps * tiling.warp_rows,
                                   part.step_columns * ((tiling.warp_rows - 1) * staged.step[0] + part.window[0]));
    const double pixel_reads = tiling.core == ConvCore::Wgmma ? part.products * warp_sites * tiling.warps() / 4.0
                                                              : 1.0 * rows_read * tiling.columns * tiling.warps();
    const int staged_weights =
        tiling.weights == WeightSupply::Staged ? staged_weight_stride(part.fragments, tiling) * tiling.matrix.n : 0;
    tile.warp_products += 1.0 * segment.stages * part.products * warp_sites * fragment_cells / 256;
    tile.pixel_cells += segment.stages * pixel_reads * outputs.cells_per_step;
    tile.weight_cells += 1.0 * segment.stages * part.fragments * fragment_cells;
    tile.staged_cells += 1.0 * segment.stages * (staged.pixels() * segment.planes + staged_weights);
    tile.stage_products += part.products * warp_sites / 8;
    tile.stages += segment.stages;
    tile.fragments += segment.stages * part.fragments;
    tile.most_fragments = std::max(tile.most_fragments, part.fragments);
    tile.slot_cells = std::max(tile.slot_cells, staged.cells + staged_weights);
  }
  return tile;
}

int multiprocessor_shared_bytes(const Target& target) {
  if (target.multiprocessor_shared_bytes > 0) return target.multiprocessor_shared_bytes;
  switch (target.compute_capability) {
    case 75: return 64 << 10;
    case 80:
    case 87: return 164 << 10;
    case 0:
    case 90:
    case 100:
    case 103: return 228 << 10;
    default: return 100 << 10;
  }
}

int workgroups_by_registers(int registers, int threads) {
  return kRegisterFile / (divide_up(registers, 8) * 8 * threads);
}

bool fit_cuda(const TileWork& tile, const Target& target, Tiling& tiling) {
  const int free_registers = kMostRegisters - kOtherRegisters - tile.accumulators;
  int weight_registers = 4 * tile.fragments;
  if (tiling.weights == WeightSupply::Streamed) {
    // One batch is in use while the next arrives.
    tiling.batch_fragments = std::min({tile.most_fragments, kMostBatchFragments, free_registers / 8});
    weight_registers = 8 * tiling.batch_fragments;
  }
  const int slot_bytes = tile.slot_cells * kCellBytes;
  if (weight_registers > free_registers || 2 * slot_bytes > target.shared_bytes) return false;

  const double listed = tiling.weights == WeightSupply::Resident ? tile.warp_products : tile.stage_products;
  if (tiling.core == ConvCore::Mma && listed > kMostListedProducts) return false;

  const int shared_bytes = multiprocessor_shared_bytes(target);
  const int registers = kOtherRegisters + tile.accumulators + weight_registers;
  const int least_bytes = divide_up(2 * slot_bytes + 1024, 128) * 128;  // a ring needs two slots
  const int workgroups =
      std::min({workgroups_by_registers(registers, tiling.warps() * 32), shared_bytes / least_bytes, 4});
  if (workgroups < 1) return false;
  tiling.workgroups_per_multiprocessor = workgroups;
  tiling.slots =
      std::min(kMostSlots, std::min(target.shared_bytes, shared_bytes / workgroups / 128 * 128 - 1024) / slot_bytes);
  return true;
}

bool fit_glsl(const TileWork& tile, const Target& target, Tiling& tiling) {
  const int threads = tiling.warps() * target.subgroup_size;
  const int shared_bytes = std::max(tile.slot_cells, threads * exchange_stride(tiling)) * kCellBytes;
  const int waiting = tiling.prefetch ? 4 * divide_up(tile.slot_cells, threads) : 0;
  const int registers = kOtherRegisters + 16 + tile.accumulators + waiting;
  if (threads > target.max_threads || shared_bytes > target.shared_bytes || registers > kMostRegisters) return false;
  if (tiling.prefetch && tile.stages == 1) return false;
  tiling.workgroups_per_multiprocessor =
      std::clamp(std::min(workgroups_by_registers(registers, threads),
                          multiprocessor_shared_bytes(target) / (shared_bytes + 1024)),
                 1, 8);
  tiling.slots = tiling.prefetch ? 2 : 1;
  return true;
}

bool has_fast_tensor_cores(const Target& target) {
  return std::ranges::count(std::array{0, 80, 90, 100, 103}, target.compute_capability) > 0;
}

double clocks_per_product(const Target& target, const Tiling& tiling) {
  if (tiling.core != ConvCore::Wgmma) return has_fast_tensor_cores(target) ? 1.9 : 4.0;
  const int width = std::max(tiling.columns, tiling.warp_rows * 8);
  return 1.07 * std::max(width, 33) / width;
}

// Clock cycles for one tile on each resource that a multiprocessor's workgroups share, and for one workgroup alone.
struct TileClocks {
  double tensor_cores = 0, shared_memory = 0, cache = 0, alone = 0;
};

TileClocks tile_clocks(const TileWork& tile, const Target& target, const Tiling& tiling, int groups, double at_once) {
  const Rates& rates = tiling.core == ConvCore::CooperativeMatrix ? kGlslRates : kCudaRates;
  const int warps = tiling.warps();
  const double streamed = tiling.weights == WeightSupply::Streamed ? tile.weight_cells : 0;
  const double missed =
      streamed * tiling.plane_warps * std::min(1.0, streamed * tiling.plane_warps * groups / kL1Cells);
  const double products = tile.warp_products * clocks_per_product(target, tiling);
  // Each of the four schedulers has its own tensor core.
  const auto rounded_warps = [](double count) { return std::ceil(count / 4) * 4; };
  return {.tensor_cores = products * rounded_warps(warps * at_once) / at_once,
          .shared_memory = tile.pixel_cells * rates.pixel + streamed * warps * rates.weight +
                           tile.staged_cells * rates.staging + tile.output_cells * rates.output,
          .cache = (tile.staged_cells * rates.cache_read + tile.output_cells * rates.cache_write) *
                       (1 + 1.5 / tiling.columns) +
                   missed * rates.weight_miss,
          .alone = products * rounded_warps(warps) * rates.own_products +
                   tile.stages * (rates.stage + rates.shallow_ring / cube(tiling.slots)) +
                   tile.accumulators * rates.accumulator + rates.tile + tile.staged_cells / warps * rates.copy_issue +
                   streamed / 32 / std::max(tiling.batch_fragments, 1) * rates.batch};
}

double estimate(const ConvWork& work, const TileWork& tile, const Target& target, const Tiling& tiling) {
  const auto [groups_y, groups_x, plane_groups] = output_groups(*work.form, tiling);
  const int groups = groups_y * groups_x * plane_groups;
  const auto [images, rows, columns] = work.typical_sites;
  const auto tiles_along = [](int64_t sites, int size) { return std::ceil(static_cast<double>(sites) / size); };
  const double tiles =
      static_cast<double>(images) * tiles_along(rows, tiling.rows()) * tiles_along(columns, tiling.columns) * groups;
  const int multiprocessors =
      target.multiprocessors > 0 && !target.for_any_card ? target.multiprocessors : kTypicalMultiprocessors;
  const double tiles_each = std::max(std::ceil(tiles / multiprocessors), 1.0);
  const double at_once = std::min<double>(tiles_each, tiling.workgroups_per_multiprocessor);

  const TileClocks clocks = tile_clocks(tile, target, tiling, groups, at_once);
  const double per_tile = std::cbrt(cube(clocks.tensor_cores) + cube(clocks.shared_memory) + cube(clocks.cache) +
                                    cube(clocks.alone / at_once));
  // A last wave that is not full costs less than a full one, and more than its share.
  const double paid_tiles = std::sqrt(std::ceil(tiles_each / at_once) * at_once * tiles_each);
  const double resident = tiling.weights == WeightSupply::Resident ? tile.weight_cells * tiling.warps() * at_once : 0;
  return paid_tiles * per_tile + resident * 0.16;
}

// In matrix products; a load or a store of a cell takes about as much code as one.
double code_size(const ConvWork& work, const TileWork& tile, const Target& target, const Tiling& tiling) {
  const int loads = divide_up(tile.slot_cells, tiling.warps() * target.subgroup_size);
  return tile.stage_products + 2.0 * loads * static_cast<double>(work.segments.size()) + tile.accumulators / 2.0;
}

}  // namespace

std::optional<double> fit_and_estimate(const ConvWork& work, const Target& target, Tiling& tiling) {
  const bool glsl = tiling.core == ConvCore::CooperativeMatrix;
  const TileWork tile = count_tile_work(work, tiling, glsl ? target.subgroup_size : 32);
  if (!(glsl ? fit_glsl(tile, target, tiling) : fit_cuda(tile, target, tiling))) return std::nullopt;
  if (!target.software) return estimate(work, tile, target, tiling);
  // A CPU driver's compile time grows with the square of the loads: a minute for 9x9, which the plain core then takes.
  constexpr int kMostSoftwareSteps = 25;
  int steps = 0;
  for (const SegmentWork& segment : work.segments) steps += segment.steps;
  return steps <= kMostSoftwareSteps ? std::optional(code_size(work, tile, target, tiling)) : std::nullopt;
}

}  // namespace tensorpass::compiler
