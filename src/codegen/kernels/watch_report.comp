// Adds the tallies to those that the host reads later, and clears them. In a clean frame it writes nothing.
#include <generated/constants>

KERNEL(kThreads) {
  Pointer host;
  {
#include <generated/start>
  }
  if (thread_index() == 0 && tallies().at[0] != 0u) tallies().at[0] = 0u;
  for (int word = kTallyWords * (thread_index() + 1); word < kWords; word += kTallyWords * kThreads) {
    if (tallies().at[word] == 0u) continue;
    Tallies(host).at[word] += tallies().at[word];
    Tallies(host).at[word + 1] = max(Tallies(host).at[word + 1], tallies().at[word + 1]);
    tallies().at[word] = tallies().at[word + 1] = 0u;
  }
}
