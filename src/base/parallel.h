// Spreads slow, independent jobs over the processor's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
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

}  // namespace tensorpass
