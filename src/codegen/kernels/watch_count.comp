// Counts the NaNs and infinities in the inputs that the kernels before it suspect. In a clean frame it reads one word.
#include <generated/constants>

KERNEL(kThreads) {
  const uint suspected = tallies().at[0];
  if (suspected == 0u) return;
  const int first = group_x() * kThreads + thread_index();
#include <generated/ports>
}
