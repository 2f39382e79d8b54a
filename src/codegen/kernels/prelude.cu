// The CUDA dialect: the types and functions that generated code uses. prelude.comp defines the same names.
#pragma nv_diag_suppress 177  // a kernel uses few of these names
#include <generated/declarations>

using uint = unsigned int;
using Cell = uint4;
using Pointer = Cell*;

struct Arguments {
  Pointer arena, constants;
  int words[kArgumentWords];
};

#define DEVICE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define SHARED __shared__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__) KERNEL_NAME(const Arguments args)

DEVICE int thread_index() { return threadIdx.x; }
DEVICE int group_x() { return blockIdx.x; }
DEVICE int group_y() { return blockIdx.y; }
DEVICE int group_z() { return blockIdx.z; }
DEVICE int linear_group() { return blockIdx.y * gridDim.x + blockIdx.x; }
DEVICE void barrier() { __syncthreads(); }

DEVICE Pointer advance(Pointer base, int cells) { return base + uint(cells); }

DEVICE float as_float(uint word) { return __uint_as_float(word); }
DEVICE uint as_word(float value) { return __float_as_uint(value); }
DEVICE float from_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
DEVICE float low_half(uint word) { return from_half(word); }
DEVICE float high_half(uint word) { return from_half(word >> 16); }
DEVICE uint pack_halves(float low, float high) {
  uint word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(word)
      : "f"(low), "f"(high));
#endif
  return word;
}

// No kernel reads what it writes. As pure statements, loads can move above stores and be shared.
DEVICE Cell load_cell(const Cell* base, int index) {
  Cell cell;
  asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(cell.x), "=r"(cell.y), "=r"(cell.z), "=r"(cell.w)
      : "l"(base + index));
  return cell;
}
DEVICE uint load_word(Pointer base, int index) {
  uint word;
  asm("ld.global.nc.u32 %0, [%1];" : "=r"(word) : "l"(reinterpret_cast<uint*>(base) + index));
  return word;
}
DEVICE float load_half(Pointer base, int cell, int lane) {
  unsigned short bits;
  asm("ld.global.nc.u16 %0, [%1];" : "=h"(bits) : "l"(reinterpret_cast<unsigned short*>(base) + lane + cell * 8ll));
  return from_half(bits);
}
DEVICE void store_word(Pointer base, int index, uint word) { reinterpret_cast<uint*>(base)[index] = word; }
DEVICE void store_cell(Pointer base, int index, uint x, uint y, uint z, uint w) { base[index] = {x, y, z, w}; }

DEVICE bool is_nan(float x) { return x != x; }
DEVICE float round_even(float x) { return rintf(x); }
DEVICE float exponential(float x) { return expf(x); }
DEVICE float logarithm(float x) { return logf(x); }
DEVICE float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }
DEVICE float divide(float a, float b) { return a / b; }
DEVICE float power(float base, float exponent) { return exponent == 2.0f ? base * base : powf(base, exponent); }
DEVICE float sine(float x) { return sinf(x); }
DEVICE float cosine(float x) { return cosf(x); }
DEVICE float hyperbolic_tangent(float x) { return tanhf(x); }
DEVICE float error_function(float x) { return erff(x); }

#include <generated/integers>
