// Part of conv.cu: starts copying one stage of one segment.
{
#include <generated/constants>
  const int stage = tile_stage - kFirstStage;
  if (kSegmentStages == kStages || uint(stage) < kSegmentStages) {
    UNROLL for (int first = 0; first < kPixels; first += kThreads) {
      const uint pixel = first + threadIdx.x;
      if (first + kThreads > kPixels && pixel >= kPixels) break;
      const int row = pixel / kPitch, column = pixel % kPitch;
      Pointer source;
      int index, plane_cells;
      bool inside;
#include <generated/locate_source>
      const uint cell = kStepX == 1 ? pixel : row * kPitch + uint(column) % kStepX * kRun + uint(column) / kStepX;
      if (!inside) index = 0;
      UNROLL for (int plane = 0; plane < kPlanes; ++plane) {
        copy_cell(slot + (plane * kPixels + cell) * 16, source + (index + plane * plane_cells), inside);
      }
    }
  }
}
