// Times tiling k of every launch at once, for each small k, and keeps each key's best.
#include "backends/tuning.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/environment.h"

namespace tensorpass {
namespace {

constexpr uint32_t kDefaultLimit = 4;
// A later tiling must win by more than the noise.
constexpr double kLeastGain = 1.02;

std::string cache_entry(const Platform& platform, const Program& program, Symbols symbols) {
  std::string key = fmt::format("{} {}", platform.device().physical().identity(), fmt::join(symbols, " "));
  for (const Kernel& kernel : program.kernels) key = digest({key, kernel.source});
  for (const Launch& launch : program.launches) {
    key = digest({key, launch.tuning_key, std::to_string(launch.tiling_count)});
  }
  return key + ".tuning";
}

// By tuning key, of the launches that have a tiling `index`.
std::map<std::string, double> total_times(const Platform& platform, const std::vector<TimedLaunch>& launches,
                                          int index) {
  std::map<std::string, double> totals;
  for (const auto& [launch, milliseconds] : launches) {
    if (launch.stage != Stage::Network || launch.tuning_key.empty() || index >= launch.tiling_count) continue;
    totals[launch.tuning_key] += milliseconds;
    platform.log(LogLevel::Debug, fmt::format("tuning {} ({}): tiling {} ({}) takes {:.1f} us", launch.label,
                                              launch.summary, index, launch.tiling, milliseconds * 1000));
  }
  return totals;
}

Tilings search(const Platform& platform, const Program& program, uint32_t limit, const TimeTilings& time) {
  int most = 0;
  for (const Launch& launch : program.launches) most = std::max(most, launch.tiling_count);
  Tilings best = uniform_tilings(program, 0);
  std::map<std::string, double> best_times;
  for (int index = 0; most > 1 && index < most && std::cmp_less(index, limit); ++index) {
    for (const auto& [key, total] : total_times(platform, time(uniform_tilings(program, index)), index)) {
      const auto [known, is_first] = best_times.emplace(key, total);
      if (is_first || total * kLeastGain >= known->second) continue;
      known->second = total;
      best[key] = index;
    }
  }
  return best;
}

}  // namespace

Tilings uniform_tilings(const Program& program, int index) {
  Tilings tilings;
  for (const Launch& launch : program.launches) {
    if (!launch.tuning_key.empty()) tilings[launch.tuning_key] = index;
  }
  return tilings;
}

// The entry has a byte for each key, in order.
Tilings tune(const Platform& platform, const Program& program, Symbols symbols, const TimeTilings& time) {
  const std::optional<uint32_t> sweep = environment_number("TENSORPASS_TUNE_LIMIT");
  const std::string entry = cache_entry(platform, program, symbols);
  Tilings tilings = uniform_tilings(program, 0);
  if (const auto cached = platform.cache().load(entry); cached && !sweep && cached->size() == tilings.size()) {
    auto byte = cached->begin();
    for (auto& [key, index] : tilings) index = static_cast<unsigned char>(*byte++);
    return tilings;
  }
  tilings = search(platform, program, std::min(sweep.value_or(kDefaultLimit), 256U), time);
  std::string bytes;
  for (const auto& [key, index] : tilings) bytes.push_back(static_cast<char>(index));
  platform.cache().store(entry, bytes);
  return tilings;
}

}  // namespace tensorpass
