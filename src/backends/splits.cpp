// Sorts launches by where they run.
#include "backends/splits.h"

#include <algorithm>

namespace tensorpass {

std::vector<Split> find_splits(const Program& program, CudaRoute route) {
  std::vector<Split> splits;
  for (size_t index = 0; index < program.launches.size(); ++index) {
    const Launch& launch = program.launches[index];
    const bool on_cpu = launch.call && launch.call->routine->is_on_cpu();
    const bool is_cuda =
        launch.kernel < 0 || program.kernels[static_cast<size_t>(launch.kernel)].language == Language::Cuda;
    if (!on_cpu && !(is_cuda && route == CudaRoute::Stream)) continue;
    const bool joins = !on_cpu && !splits.empty() && !splits.back().on_cpu && splits.back().launches.end == index;
    if (!joins) splits.push_back({{index, index}, on_cpu});
    ++splits.back().launches.end;
  }
  if (splits.empty() && route == CudaRoute::Stream) {
    const auto first_write = static_cast<size_t>(
        std::ranges::count_if(program.launches, [](const Launch& launch) { return launch.stage != Stage::Write; }));
    splits.push_back({{first_write, first_write}});
  }
  return splits;
}

}  // namespace tensorpass
