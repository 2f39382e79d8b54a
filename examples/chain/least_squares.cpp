// Solves the normal equations. To cuBLAS, an NCHW tensor is a matrix with a column for each channel.
#include "least_squares.h"

#include <cuda_runtime_api.h>

#include <vector>

// Made in the first call, where the CUDA context of the Vulkan device is current.
const char* LeastSquares::start() {
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return "cuBLAS does not start";
  blas_.reset(blas);
  if (cusolverDnCreate(&solver) != CUSOLVER_STATUS_SUCCESS) return "cuSOLVER does not start";
  solver_.reset(solver);
  return nullptr;
}

const char* LeastSquares::enqueue(const tp_stream_call& call) {
  if (const char* failure = solver_ ? nullptr : start()) return failure;
  auto* const stream = static_cast<cudaStream_t>(call.stream);  // another one after each tp_pass_reserve
  if (cublasSetStream(blas_.get(), stream) != CUBLAS_STATUS_SUCCESS ||
      cusolverDnSetStream(solver_.get(), stream) != CUSOLVER_STATUS_SUCCESS) {
    return "the stream was not accepted";
  }

  const tp_shape& shape = call.inputs[0].shape;
  const auto count = static_cast<int>(shape.extents[1]);
  const auto pixels = static_cast<int>(shape.extents[2] * shape.extents[3]);
  const auto* guides = static_cast<const float*>(call.inputs[0].data);
  const auto* light = static_cast<const float*>(call.inputs[1].data);
  auto* smooth = static_cast<float*>(call.outputs[0].data);
  auto* normal = static_cast<float*>(call.scratch);  // count x count
  float* weights = normal + count * count;           // count x 3
  auto* status = reinterpret_cast<int*>(weights + count * 3);
  float* work = normal + (count * (count + 3) / 64 + 1) * 64;

  int work_size = 0;
  if (cusolverDnSpotrf_bufferSize(solver_.get(), CUBLAS_FILL_MODE_LOWER, count, normal, count, &work_size) != 0 ||
      (work - normal + work_size) * sizeof(float) > call.scratch_bytes) {
    return "cuSOLVER needs more scratch than the pass file gives";
  }
  std::vector<float> ridge(static_cast<size_t>(count * count));
  for (int index = 0; index < count; ++index) ridge[index * (count + 1)] = call.parameters[0];

  const float mean = 1.0F / static_cast<float>(pixels);
  const float one = 1;
  const float zero = 0;
  const bool enqueued =
      cudaMemcpyAsync(normal, ridge.data(), ridge.size() * sizeof(float), cudaMemcpyHostToDevice, stream) == 0 &&
      cublasSgemm(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, count, count, pixels, &mean, guides, pixels, guides, pixels,
                  &one, normal, count) == 0 &&
      cublasSgemm(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, count, 3, pixels, &mean, guides, pixels, light, pixels, &zero,
                  weights, count) == 0 &&
      cusolverDnSpotrf(solver_.get(), CUBLAS_FILL_MODE_LOWER, count, normal, count, work, work_size, status) == 0 &&
      cusolverDnSpotrs(solver_.get(), CUBLAS_FILL_MODE_LOWER, count, 3, normal, count, weights, count, status) == 0 &&
      cublasSgemm(blas_.get(), CUBLAS_OP_N, CUBLAS_OP_N, pixels, 3, count, &one, guides, pixels, weights, count, &zero,
                  smooth, pixels) == 0;
  return enqueued ? nullptr : "cuBLAS or cuSOLVER refused the work";
}
