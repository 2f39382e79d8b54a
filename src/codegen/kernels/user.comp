// What a user's GLSL kernel is given, and the entry point that calls it. user.cu has the same names.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_cpp_style_line_directive : require
#include <generated/constants>

layout(local_size_x = TP_BLOCK_X, local_size_y = TP_BLOCK_Y, local_size_z = TP_BLOCK_Z) in;
layout(push_constant) uniform tp_Arguments {
  uvec2 arena, constants;
  int words[TP_WORDS];
}
tp_arguments;

layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Ints { int at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };

#define TP_FIELDS                                 \
  int count, channels, height, width;             \
  int channel_stride, row_stride, column_stride;  \
  int shape[8];
struct Tensor { Floats data; TP_FIELDS };
struct HalfTensor { Words data; TP_FIELDS };
struct IntTensor { Ints data; TP_FIELDS };

float load(Tensor tensor, int index) { return tensor.data.at[index]; }
int load(IntTensor tensor, int index) { return tensor.data.at[index]; }
float load(HalfTensor tensor, int index) { return unpackHalf2x16(tensor.data.at[index >> 1])[index & 1]; }
void store(Tensor tensor, int index, float value) { tensor.data.at[index] = value; }
void store(IntTensor tensor, int index, int value) { tensor.data.at[index] = value; }
void store(IntTensor tensor, int index, float value) { tensor.data.at[index] = int(value); }
// Another thread may have the other half of the word, and 16-bit stores are an optional feature.
void store(HalfTensor tensor, int index, float value) {
  const int shift = (index & 1) * 16;
  atomicAnd(tensor.data.at[index >> 1], ~(0xffffu << shift));
  atomicOr(tensor.data.at[index >> 1], packHalf2x16(vec2(value, 0)) << shift);
}

#define sample tp_sample  // which GLSL reserves
#define TP_INLINE
#define TP_VECTOR vec4
#define TP_MAKE_VECTOR vec4
#define TP_TENSOR Tensor
#include <generated/pixels>
#undef TP_TENSOR
#define TP_TENSOR HalfTensor
#include <generated/pixels>
#undef TP_TENSOR
#define TP_TENSOR IntTensor
#include <generated/pixels>

uvec2 tp_address(int offset) {
  uint carry;
  const uint low = uaddCarry(tp_arguments.arena.x, uint(offset) << 4, carry);
  return uvec2(low, tp_arguments.arena.y + (uint(offset) >> 28) + carry);
}

#include <generated/pass>

#include <generated/user>

void main() {
#define TP_ADDRESS(type, offset) type(tp_address(offset))
#define TP_FLOAT intBitsToFloat
#define TP_X int(gl_GlobalInvocationID.x)
#define TP_Y int(gl_GlobalInvocationID.y)
#include <generated/call>
}
