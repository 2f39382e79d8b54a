// The core of every kernel that does not use tensor cores, for both languages. A thread owns a few output elements,
// runs a loop over them, and stores what follows from the result. A map has no loop. With kLanes above 1, the whole
// workgroup owns the elements, and its threads share the loop.
#include <generated/constants>

SHARED Accumulator partial[kLanes > 1 ? kLanes * kAccumulators : 1];

KERNEL(kThreads) {
  const int lane = kLanes > 1 ? thread_index() : 0;
  int first, end;
  Accumulator identity;
  {
#include <generated/start>
  }

  Accumulator acc[kAccumulators];
  UNROLL for (int a = 0; a < kAccumulators; ++a) acc[a] = identity;
  for (int k = first + lane; k < end; k += kLanes) {
#include <generated/step>
  }

  UNROLL for (int width = kLanes / 2; width > 0; width /= 2) {
    if (lane >= width && lane < 2 * width) {
      UNROLL for (int a = 0; a < kAccumulators; ++a) partial[a * kLanes + lane] = acc[a];
    }
    barrier();
    if (lane < width) {
      UNROLL for (int a = 0; a < kAccumulators; ++a) acc[a] = COMBINE(acc[a], partial[a * kLanes + lane + width]);
    }
  }

  if (lane == 0) {
#include <generated/finish>
  }
}
