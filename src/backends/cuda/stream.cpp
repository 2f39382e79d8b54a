// Orders the stream against the host's queue, and keeps a fault from hanging it.
#include "backends/cuda/stream.h"

#include <chrono>
#include <condition_variable>

namespace tensorpass {

Watchdog::Watchdog(const CudaContext& context, CUstream stream, CUexternalSemaphore ready, const Timelines& timelines)
    : context_(context),
      stream_(stream),
      ready_(ready),
      timelines_(timelines),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  while (!wake.wait_for(lock, stop, std::chrono::milliseconds(200), [&] { return stop.stop_requested(); })) {
    const uint64_t expected = expected_;
    if (timelines_.is_done(expected)) continue;
    const CudaContext::Scope scope(context_);
    const CUresult state = context_.driver().cuStreamQuery(stream_);
    if (state == CUDA_ERROR_NOT_READY && timelines_.is_device_lost()) release_stream(expected);
    if (state == CUDA_SUCCESS || state == CUDA_ERROR_NOT_READY) continue;
    fault_ = state;
    timelines_.signal_done(expected);
  }
}

// A lost device need never signal `ready`, and destroying the pass would then wait for ever. CUDA signals it instead.
void Watchdog::release_stream(uint64_t value) {
  if (std::exchange(released_, value) == value) return;
  CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal{};
  signal.params.fence.value = value;
  context_.driver().cuSignalExternalSemaphoresAsync(&ready_, &signal, 1, CU_STREAM_PER_THREAD);
}

SharedStream::SharedStream(const DetourContext& context)
    : context_(context.platform.cuda_context()),
      timelines_(context.timelines),
      arena_(context.loaded.device(), context.arena, context_),
      ready_(share_timeline(context.loaded.device(), timelines_.ready(), context_)),
      done_(share_timeline(context.loaded.device(), timelines_.done(), context_)),
      stream_(context.platform.cuda_streams()),
      watchdog_(context_, stream_.get(), ready_.get(), timelines_) {}

void SharedStream::run_split(uint64_t value, const std::function<void()>& enqueue) {
  check_health();
  const CudaDriver& driver = context_.driver();
  const CudaContext::Scope scope(context_);
  CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait{};
  CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal{};
  wait.params.fence.value = signal.params.fence.value = value;
  CUexternalSemaphore ready = ready_.get();
  CUexternalSemaphore done = done_.get();
  driver.check(driver.cuWaitExternalSemaphoresAsync(&ready, &wait, 1, handle()), "wait for Vulkan");
  try {
    enqueue();
    driver.check(driver.cuSignalExternalSemaphoresAsync(&done, &signal, 1, handle()), "signal Vulkan");
  } catch (...) {
    // The CPU is about to signal `done`. What was enqueued must not go on writing the arena under the next frame.
    if (timelines_.becomes_ready(value)) drain();
    throw;
  }
  watchdog_.expect(value);
}

void SharedStream::check_health() const { context_.driver().check(watchdog_.fault(), "finish an earlier frame"); }

CUresult SharedStream::drain() const {
  const CudaContext::Scope scope(context_);
  return context_.driver().cuStreamSynchronize(handle());
}

}  // namespace tensorpass
