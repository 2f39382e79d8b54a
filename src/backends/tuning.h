// Chooses among each kernel's tilings by timing them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backends/platform.h"
#include "backends/run.h"

namespace tensorpass {

using Tilings = std::map<std::string, int>;

// Every launch that has a choice takes tiling `index`, or its last.
Tilings uniform_tilings(const Program& program, int index);

struct TimedLaunch {
  Launch launch;
  double milliseconds = 0;
};

// Generates the program with these tilings, and times its Network stage.
using TimeTilings = std::function<std::vector<TimedLaunch>(const Tilings&)>;

// The fastest of the first few tilings for each tuning key of `program`. Cached for the device, program and sizes.
Tilings tune(const Platform& platform, const Program& program, Symbols symbols, const TimeTilings& time);

}  // namespace tensorpass
