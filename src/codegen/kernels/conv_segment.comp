// Part of conv.comp: stages and multiplies one segment. With PREFETCH, a stage's loads are in flight while the stage
// before it is multiplied.
{
#include <generated/constants>
  const int kPixelLoads = (kPixels + kThreads - 1) / kThreads;
  const int kWeightLoads = (kStageWeightCells + kThreads - 1) / kThreads;
  const int kWeightsAt = kPixels * kPixelStride + 1;
  const int first_pixel = first_row * kSiteRowStride;

  [[dont_unroll]] for (int stage = 0; stage < kSegmentStages + PREFETCH; ++stage) {
    Cell pixel_cells[kPixelLoads][kPlanes], weight_cells[kWeightLoads];
    if (stage < kSegmentStages) {
      UNROLL for (int i = 0; i < kPixelLoads; ++i) {
        const uint pixel = uint(thread + i * kThreads);
        const int row = int(pixel / kPitch), column = int(pixel % kPitch);
        Pointer source;
        int index, plane_cells;
        bool inside;
#include <generated/locate_source>
        inside = inside && pixel < kPixels;
        UNROLL for (int plane = 0; plane < kPlanes; ++plane) {
          pixel_cells[i][plane] = inside ? load_cell(source, index + plane * plane_cells) : Cell(0);
        }
      }
#if STAGED_WEIGHTS
      UNROLL for (int i = 0; i < kWeightLoads; ++i) {
        const int cell = min(thread + i * kThreads, kStageWeightCells - 1);
        weight_cells[i] = load_cell(weights, kFirstWeightCell + stage * kStageWeightCells + cell);
      }
#endif
    }

#if PREFETCH
    if (stage > 0) {
#include <generated/products>
    }
    if (stage == kSegmentStages) break;
#endif

    if (kFirstStage + stage > 0) barrier();
    UNROLL for (int i = 0; i < kPixelLoads; ++i) {
      const uint pixel = uint(thread + i * kThreads), column = pixel % kPitch;
      const uint place = kStepX == 1 ? pixel : pixel - column + column % kStepX * kRun + column / kStepX;
      UNROLL for (int plane = 0; plane < kPlanes; ++plane) {
        if (pixel < kPixels) staged[place * kPixelStride + plane] = pixel_cells[i][plane];
      }
    }
    if (thread == 0) staged[kWeightsAt - 1] = Cell(0);
#if STAGED_WEIGHTS
    UNROLL for (int i = 0; i < kWeightLoads; ++i) {
      if (thread + i * kThreads < kStageWeightCells) staged[kWeightsAt + thread + i * kThreads] = weight_cells[i];
    }
#endif
    barrier();

#if !PREFETCH
#include <generated/products>
#endif
  }
}
