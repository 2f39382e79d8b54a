// The extensions that the studio's kernels use.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require

// Declares `Name`, the address of an array of `Type`.
#define ARRAY(Name, Type, alignment) \
  layout(buffer_reference, scalar, buffer_reference_align = alignment) buffer Name { Type at[]; }

ARRAY(Floats, float, 4);
ARRAY(Uints, uint, 4);
ARRAY(Vec3s, vec3, 4);
ARRAY(Uvec4s, uvec4, 16);
ARRAY(Sums, int64_t, 8);

// Sums are in fixed point, so that they do not depend on the order of the threads.
const float kSumUnit = 1099511627776.0;

// Runs the statement for each of `count` items, however few groups were launched along x.
#define FOR_EACH(item, count) \
  for (uint item = gl_GlobalInvocationID.x; item < count; item += gl_NumWorkGroups.x * gl_WorkGroupSize.x)
