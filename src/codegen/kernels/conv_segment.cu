// Part of conv.cu: multiplies the stages of one segment.
{
#include <generated/constants>
#pragma unroll(kResident ? kSegmentStages : 1)
  for (int stage = 0; stage < kSegmentStages; ++stage) {
    // Past this barrier every warp has left the previous slot, which `refill` overwrites.
    wait_for_copies<kSlots - 2>();
    const auto refill = [&] { prefetch((kFirstStage + stage + kSlots - 1) % kStages); };
    const uint slot = first_slot + read_slot + first_row * kSiteRowStride * 16;
    read_slot = next_slot(read_slot);
    const int first = kFirstFragment + stage * kStageFragments;
#include <generated/products>
  }
}
