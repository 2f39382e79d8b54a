// Uses what the generated kernels rely on: a struct of arguments, a 3D grid, and all the shared memory allowed.
// SHARED_WORDS is defined before this.

struct Arguments {
  unsigned* results;
  unsigned seed, unused;
};

extern "C" __global__ void self_test(Arguments arguments) {
  __shared__ unsigned words[SHARED_WORDS];
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned start = arguments.results[block] + arguments.seed + block;
  for (unsigned i = threadIdx.x; i < SHARED_WORDS; i += blockDim.x) words[i] = start + i;
  __syncthreads();
  if (threadIdx.x != 0) return;
  unsigned sum = 0;
  for (unsigned i = 0; i < SHARED_WORDS; ++i) sum += words[i];
  arguments.results[block] = sum;
}
