// Intrinsics of studio/light/pinhole.h, and buffers of depth.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require

struct Intrinsics {
  ivec2 size;
  vec2 focal, principal;
};

layout(buffer_reference, scalar, buffer_reference_align = 4) buffer DepthBits { uint at[]; };
const uint kUnmeasured = 0xffffffffu;

vec3 point_at(Intrinsics lens, vec2 pixel, float depth) {
  return vec3((pixel - lens.principal) / lens.focal * vec2(1, -1), -1) * depth;
}

vec2 pixel_of(Intrinsics lens, vec3 point) { return vec2(-point.x, point.y) / point.z * lens.focal + lens.principal; }
bool inside(Intrinsics lens, ivec2 pixel) { return all(lessThan(uvec2(pixel), uvec2(lens.size))); }
