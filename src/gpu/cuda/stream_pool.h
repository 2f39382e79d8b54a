// CUDA streams that are used again, and not destroyed, when their user goes.
#pragma once

#include <list>
#include <mutex>

#include "gpu/cuda/driver.h"

namespace tensorpass {

// Libraries that a callback calls, such as PyTorch and cuBLAS, keep memory for each stream that they have seen. With a
// new stream for each resize or reload, that would grow without end, and name streams that are gone. Thread-safe.
class StreamPool {
  using Streams = std::list<CudaOwned<CUstream>>;  // moving one to another list cannot fail

 public:
  explicit StreamPool(const CudaContext& context) : context_(context) {}

  // The stream must be idle when this is destroyed.
  class Loan {
   public:
    explicit Loan(const StreamPool& pool) : pool_(pool) {
      const std::scoped_lock lock(pool.mutex_);
      if (pool.spare_.empty()) pool.spare_.push_back(create_stream(pool.context_));
      taken_.splice(taken_.begin(), pool.spare_, pool.spare_.begin());
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      const std::scoped_lock lock(pool_.mutex_);
      pool_.spare_.splice(pool_.spare_.begin(), taken_);
    }

    CUstream get() const { return taken_.front().get(); }

   private:
    const StreamPool& pool_;
    Streams taken_;
  };

 private:
  const CudaContext& context_;
  mutable std::mutex mutex_;
  mutable Streams spare_;
};

}  // namespace tensorpass
