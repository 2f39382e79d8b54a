// A workspace's CUDA stream, with the arena and the timelines as CUDA sees them.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "backends/detour.h"
#include "gpu/cuda/stream_pool.h"
#include "gpu/interop/interop.h"

namespace tensorpass {

// If a stream faults, it never signals `done`, and the host's queue would wait for ever. This signals it instead.
class Watchdog {
 public:
  Watchdog(const CudaContext& context, CUstream stream, CUexternalSemaphore ready, const Timelines& timelines);

  // The stream will take `done` to this value.
  void expect(uint64_t value) { expected_ = value; }
  CUresult fault() const { return fault_; }

 private:
  void watch(const std::stop_token& stop);
  void release_stream(uint64_t value);

  const CudaContext& context_;
  CUstream stream_;
  CUexternalSemaphore ready_;
  uint64_t released_ = 0;
  const Timelines& timelines_;
  std::atomic<uint64_t> expected_ = 0;
  std::atomic<CUresult> fault_ = CUDA_SUCCESS;
  std::jthread thread_;
};

// Serves all the splits of one workspace.
class SharedStream {
 public:
  explicit SharedStream(const DetourContext& context);
  SharedStream(const SharedStream&) = delete;
  SharedStream& operator=(const SharedStream&) = delete;
  ~SharedStream() { drain(); }

  const CudaContext& context() const { return context_; }
  CUstream handle() const { return stream_.get(); }
  const SharedMemory& arena() const { return arena_; }

  // Calls `enqueue` between a wait for `ready` and a signal of `done`, with the context current.
  void run_split(uint64_t value, const std::function<void()>& enqueue);
  void check_health() const;
  CUresult drain() const;

 private:
  const CudaContext& context_;
  const Timelines& timelines_;
  SharedMemory arena_;
  CudaOwned<CUexternalSemaphore> ready_, done_;
  StreamPool::Loan stream_;
  Watchdog watchdog_;
};

}  // namespace tensorpass
