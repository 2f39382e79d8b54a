#version 460
// Fits the boxes of one level of nodes to the level below, and their triangles to the deformed vertices.
#extension GL_GOOGLE_include_directive : require
#define TREE_ACCESS
#include "render/path/bvh.glsl"

layout(local_size_x = 64) in;  // one thread for each child

layout(push_constant, scalar) uniform Constants {
  Trees trees;
  Uints list;  // of nodes
  uint first, count;
};

vec3 low = vec3(3e38), high = vec3(-3e38);

void move_triangle(uint triangle) {
  const uint instance = trees.corners.at[3 * triangle].w;
  const uint first_index = frame.instances.at[instance].first_index + 3 * trees.corners.at[3 * triangle + 1].w;
  for (uint i = 0; i < 3; ++i) {
    const uint vertex = frame.indices.at[first_index + i] - frame.instances.at[instance].first_vertex;
    const vec3 position = frame.instances.at[instance].vertices.at[vertex].position;
    trees.corners.at[3 * triangle + i] = uvec4(floatBitsToUint(position), trees.corners.at[3 * triangle + i].w);
    low = min(low, position);
    high = max(high, position);
  }
  const bool mirrored_node = determinant(mat3(frame.instances.at[instance].world_from_model)) < 0;
  const bool inside_out = !mirrored_node && frame.instances.at[instance].handedness < 0;
  const uint flags = trees.corners.at[3 * triangle + 2].w;
  trees.corners.at[3 * triangle + 2].w = inside_out ? flags | kInsideOut : flags & ~kInsideOut;
}

void enclose(uint node) {
  for (int axis = 0; axis < 3; ++axis) {
    const vec4 lows = trees.nodes.at[node].planes[2 * axis], highs = trees.nodes.at[node].planes[2 * axis + 1];
    low[axis] = min(min(lows.x, lows.y), min(lows.z, lows.w));
    high[axis] = max(max(highs.x, highs.y), max(highs.z, highs.w));
  }
}

void main() {
  const uint thread = gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x + gl_GlobalInvocationID.x;
  if (thread / 4 >= count) return;
  const uint node = list.at[first + thread / 4], child = thread % 4;
  const uint link = trees.nodes.at[node].links[child];
  if (link < kLeaf) {
    enclose(link);
  } else {
    for (uint i = 0; i < leaf_count(link); ++i) move_triangle(leaf_first(link) + i);
  }
  for (int axis = 0; axis < 3; ++axis) {
    trees.nodes.at[node].planes[2 * axis][child] = low[axis];
    trees.nodes.at[node].planes[2 * axis + 1][child] = high[axis];
  }
}
