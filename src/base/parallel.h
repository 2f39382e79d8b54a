// Spreads slow, independent jobs over the processor's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

namespace tensorpass {

// Calls job(index) for each index below `count`. After a job throws, no more start, and the exception is passed on.
template <typename Job>
void parallel_for(size_t count, const Job& job) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) job(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  const size_t threads = std::min<size_t>(count, std::thread::hardware_concurrency());
  for (size_t helper = 1; helper < threads; ++helper) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

// Calls job(first, end) on ranges that make up `count` items, each of about `item_work` simple operations. Little work
// stays on this thread.
template <typename Job>
void parallel_ranges(int64_t count, int64_t item_work, const Job& job) {
  constexpr int64_t kWorthAThread = int64_t{1} << 20;
  const int64_t length = std::max<int64_t>(kWorthAThread / std::max<int64_t>(item_work, 1), 1);
  if (count <= length) return job(0, count);
  parallel_for(static_cast<size_t>((count + length - 1) / length), [&](size_t range) {
    const int64_t first = static_cast<int64_t>(range) * length;
    job(first, std::min(first + length, count));
  });
}

}  // namespace tensorpass
