// A stream callback that fits a noisy image as a weighted sum of guide channels, with cuBLAS and cuSOLVER.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <tensorpass/tensorpass.h>

#include <memory>

class LeastSquares {
 public:
  // It serves while this object lives.
  tp_callback callback() {
    return {.name = "least_squares",
            .function = [](void* self,
                           const tp_stream_call* call) { return static_cast<LeastSquares*>(self)->enqueue(*call); },
            .user_data = this};
  }

 private:
  // These return null, or else what failed.
  const char* start();
  const char* enqueue(const tp_stream_call& call);

  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> blas_{nullptr, cublasDestroy};
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> solver_{nullptr, cusolverDnDestroy};
};
