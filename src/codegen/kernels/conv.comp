// Convolution with cooperative matrices. A workgroup takes one tile. Pixels are operand A, in shared memory, where a
// tap is only an offset. A matrix's layout among the lanes is hidden, so sums reach the epilogue through shared memory.
#include <generated/constants>

const int kThreads = kLanes * kWarps, kRuns = kColumns / kM;
const int kRowMajor = gl_CooperativeMatrixLayoutRowMajor, kColumnMajor = gl_CooperativeMatrixLayoutColumnMajor;
#define PixelMatrix coopmat<float16_t, gl_ScopeSubgroup, kM, kK, gl_MatrixUseA>
#define WeightMatrix coopmat<float16_t, gl_ScopeSubgroup, kK, kN, gl_MatrixUseB>
#define SumMatrix coopmat<float, gl_ScopeSubgroup, kM, kN, gl_MatrixUseAccumulator>

shared Cell staged[kSharedCells];

// subgroupBarrier() would also wait for the epilogue's stores to memory.
void exchange_barrier() {
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

KERNEL(kThreads) {
  const int lane = int(gl_SubgroupInvocationID), warp = int(gl_SubgroupID), thread = thread_index();
  const int plane_warp = int(gl_SubgroupID % kPlaneWarps), first_row = int(gl_SubgroupID / kPlaneWarps) * kWarpRows;
  const int group = int(uint(linear_group()) % kGroups), tile = int(uint(linear_group()) / kGroups);
  int tiles, image, site_y, site_x;
  {
#include <generated/count_tiles>
  }
  if (tile >= tiles) return;
  {
#include <generated/locate_tile>
  }
  const Pointer weights = advance(args.constants, args.words[0] + group * kGroupWeightCells);

  SumMatrix acc[kMatrices][kWarpRows * kRuns];
  UNROLL for (int m = 0; m < kMatrices; ++m) UNROLL for (int i = 0; i < kWarpRows * kRuns; ++i) acc[m][i] = SumMatrix(0.0);
#include <generated/segments>

  // Each turn gives every lane one site's sums in the planes of one matrix, for all phases.
  barrier();
  const int kTurnRuns = kLanes / kM, kPlaneMatrices = kMatrices / kPhases;
  const int exchange = warp * kLanes * kExchangeStride;
  UNROLL for (int matrix = 0; matrix < kPlaneMatrices; ++matrix) {
    // Biases and the like: the driver would load them again after each store.
#include <generated/channel_terms>
    UNROLL for (int first = 0; first < kWarpRows * kRuns; first += kTurnRuns) {
      UNROLL for (int phase = 0; phase < kPhases; ++phase) UNROLL for (int i = 0; i < kTurnRuns; ++i) {
        coopMatStore(acc[phase * kPlaneMatrices + matrix][first + i], staged,
                     exchange + i * kM * kExchangeStride + phase * kN / 4, kExchangeStride, kRowMajor);
      }
      exchange_barrier();
      Cell sums[kPhases * kN / 4];
      UNROLL for (int i = 0; i < kPhases * kN / 4; ++i) sums[i] = staged[exchange + lane * kExchangeStride + i];
      exchange_barrier();

      const uint site = uint(first * kM + lane);
      const int y = site_y + first_row + int(site / kColumns), x = site_x + int(site % kColumns);
#include <generated/finish>
    }
  }
}
