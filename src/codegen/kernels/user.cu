// What a user's CUDA kernel is given, and the entry point that calls it. user.comp has the same names.
#pragma nv_diag_suppress 177  // a kernel uses few of these names
#include <generated/constants>

using uint = unsigned int;

struct tp_Arguments {
  uint4 *arena, *constants;
  int words[TP_WORDS];
};

struct half {
  unsigned short bits;
  half() = default;
  half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};
using __half = half;
inline half __float2half(float value) { return value; }
inline float __half2float(half value) { return value; }

// These are templates, so that a user's own definitions take their place.
#define TP_ARITHMETIC(op)                                                                                            \
  template <int = 0> float2 operator op(float2 a, float2 b) { return {a.x op b.x, a.y op b.y}; }                     \
  template <int = 0> float3 operator op(float3 a, float3 b) { return {a.x op b.x, a.y op b.y, a.z op b.z}; }         \
  template <int = 0> float4 operator op(float4 a, float4 b) { return {a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w}; } \
  TP_WITH_NUMBER(op, float2, (float2{n, n}))                                                                         \
  TP_WITH_NUMBER(op, float3, (float3{n, n, n}))                                                                      \
  TP_WITH_NUMBER(op, float4, (float4{n, n, n, n}))
#define TP_WITH_NUMBER(op, Vector, spread)                                           \
  template <int = 0> Vector operator op(Vector a, float n) { return a op spread; }   \
  template <int = 0> Vector operator op(float n, Vector b) { return spread op b; }   \
  template <typename Other> Vector& operator op##=(Vector& a, Other b) { return a = a op b; }
TP_ARITHMETIC(+)
TP_ARITHMETIC(-)
TP_ARITHMETIC(*)
TP_ARITHMETIC(/)

template <typename T>
struct TensorOf {
  T* data;
  int count, channels, height, width;
  int channel_stride, row_stride, column_stride;
  int shape[8];
};
using Tensor = TensorOf<float>;
using HalfTensor = TensorOf<half>;
using IntTensor = TensorOf<int>;

template <typename T>
T load(const TensorOf<T>& tensor, int index) {
  return tensor.data[index];
}
template <typename T, typename Value>
void store(const TensorOf<T>& tensor, int index, Value value) {
  tensor.data[index] = T(value);
}

#define TP_INLINE template <typename T>
#define TP_TENSOR const TensorOf<T>&
#define TP_VECTOR float4
#define TP_MAKE_VECTOR make_float4
#include <generated/pixels>

#include <generated/pass>

#include <generated/user>

extern "C" __global__ void __launch_bounds__(TP_BLOCK_X * TP_BLOCK_Y * TP_BLOCK_Z)
    TP_KERNEL_NAME(const tp_Arguments tp_arguments) {
#define TP_ADDRESS(type, offset) reinterpret_cast<type*>(tp_arguments.arena + uint(offset))
#define TP_FLOAT __int_as_float
#define TP_X int(blockIdx.x * blockDim.x + threadIdx.x)
#define TP_Y int(blockIdx.y * blockDim.y + threadIdx.y)
#include <generated/call>
}
