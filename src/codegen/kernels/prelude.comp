// The GLSL dialect: the types and functions that generated code uses. prelude.cu defines the same names.
#version 460
#include <generated/switches>
#ifdef TENSOR_CORES
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_samplerless_texture_functions : require
#include <generated/declarations>

#define Cell uvec4
#define Pointer uvec2
#define DEVICE
#define UNROLL [[unroll]]
#define SHARED shared
#define KERNEL(threads)             \
  layout(local_size_x = threads) in; \
  void main()

layout(push_constant) uniform Arguments {
  Pointer arena, constants;
  int words[kArgumentWords];
}
args;

// No kernel reads what it writes.
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer InCells { Cell at[]; };
layout(buffer_reference, buffer_reference_align = 4) restrict readonly buffer InWords { uint at[]; };
layout(buffer_reference, buffer_reference_align = 16) restrict writeonly buffer OutCells { Cell at[]; };
layout(buffer_reference, buffer_reference_align = 4) restrict writeonly buffer OutWords { uint at[]; };

#define thread_index() int(gl_LocalInvocationIndex)
#define group_x() int(gl_WorkGroupID.x)
#define group_y() int(gl_WorkGroupID.y)
#define group_z() int(gl_WorkGroupID.z)
#define linear_group() int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)

Pointer advance(Pointer base, int cells) {
  uint carry;
  const uint low = uaddCarry(base.x, uint(cells) << 4, carry);
  return Pointer(low, base.y + (uint(cells) >> 28) + carry);
}

float as_float(uint word) { return uintBitsToFloat(word); }
uint as_word(float value) { return floatBitsToUint(value); }
float low_half(uint word) { return unpackHalf2x16(word).x; }
float high_half(uint word) { return unpackHalf2x16(word).y; }
#ifdef TENSOR_CORES
uint pack_halves(float low, float high) { return packFloat2x16(f16vec2(vec2(low, high))); }
#else
uint pack_halves(float low, float high) { return packHalf2x16(vec2(low, high)); }
#endif

Cell load_cell(Pointer base, int index) { return InCells(base).at[uint(index)]; }
uint load_word(Pointer base, int index) { return InWords(base).at[uint(index)]; }
float load_half(Pointer base, int cell, int lane) {
  return low_half(load_word(base, cell * 4 + (lane >> 1)) >> (lane & 1) * 16);
}
void store_word(Pointer base, int index, uint word) { OutWords(base).at[uint(index)] = word; }
void store_cell(Pointer base, int index, uint x, uint y, uint z, uint w) {
  OutCells(base).at[uint(index)] = Cell(x, y, z, w);
}

bool is_nan(float x) { return (as_word(x) & 0x7fffffffu) > 0x7f800000u; }
float round_even(float x) { return roundEven(x); }
float exponential(float x) { return exp(x); }
float sigmoid(float x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }

// GLSL's division may be 2.5 ulp off, which would move floor(6 / 3); one step of Newton's method mends that.
float divide(float a, float b) {
  precise float rough = a / b;
  precise float better = fma(fma(-rough, b, a), 1.0 / b, rough);
  return is_nan(better) ? rough : better;
}

float power(float base, float exponent) {
  if (exponent == 0.0) return 1.0;
  if (exponent == 2.0) return base * base;
  const float magnitude = exp2(exponent * log2(abs(base)));
  if (!(base < 0.0)) return magnitude;
  if (exponent != floor(exponent)) return as_float(0x7fc00000u);
  return fract(exponent * 0.5) != 0.0 ? -magnitude : magnitude;
}

// The built-in functions are accurate only in absolute terms, and sin and cos only on [-pi, pi].
float logarithm(float x) {
  if (!(abs(x - 1.0) < 0.125)) return log(x);
  const float z = (x - 1.0) / (x + 1.0), square = z * z;
  return 2.0 * z * (1.0 + square * (1.0 / 3.0 + square * 0.2));
}

float reduce_angle(float x) {
  const float turns = roundEven(x * 0.159154943);
  precise float angle = fma(turns, -1.93530717e-3, fma(turns, -6.28125, x));
  return angle;
}
float sine(float x) { return sin(reduce_angle(x)); }
float cosine(float x) { return cos(reduce_angle(x)); }

float hyperbolic_tangent(float x) {
  const float square = x * x;
  if (square < 0.01) return x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0)));
  return 2.0 * sigmoid(2.0 * x) - 1.0;
}

// Abramowitz and Stegun, formula 7.1.26, and the Taylor series near zero.
float error_function(float x) {
  const float square = x * x;
  if (square < 0.01) return 1.12837917 * x * (1.0 + square * (-1.0 / 3.0 + square * 0.1));
  const float t = 1.0 / (1.0 + 0.3275911 * abs(x));
  const float tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return sign(x) * (1.0 - tail * exp(-square));
}

#include <generated/integers>

// For a UNORM view of an sRGB target.
vec4 encode(vec4 color, int srgb) {
  if (srgb == 0) return color;
  const vec3 linear = clamp(color.rgb, 0.0, 1.0);
  const vec3 curve = 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055;
  return vec4(mix(curve, 12.92 * linear, lessThanEqual(linear, vec3(0.0031308))), color.a);
}

// For integer targets. The bounds are the nearest floats within each type.
uvec4 to_unsigned(vec4 values) { return uvec4(clamp(roundEven(values), 0.0, 4294967040.0)); }
ivec4 to_signed(vec4 values) { return ivec4(clamp(roundEven(values), -2147483648.0, 2147483520.0)); }
