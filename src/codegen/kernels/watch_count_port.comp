  // One input's turn in watch_count.comp.
  {
#include <generated/constants>
    int end;
    {
#include <generated/start>
    }
    if ((suspected >> kFirstBit & 15u) == 0u) end = 0;
    for (int k = first; k < end; k += kThreads * kGroups) {
#include <generated/step>
    }
    add_to_tally(kTally);
  }
