// The layout of the trees. bvh.h and traced_scene.cpp have the same.
#ifndef BVH_GLSL
#define BVH_GLSL
#include "render/passes/scene.glsl"

// Define it as nothing first to write them.
#ifndef TREE_ACCESS
#define TREE_ACCESS readonly
#endif

// A link is a node's index, or a leaf: a range of triangles, or one placement of a mesh. Node 0 is the root.
const uint kLeaf = 1u << 31, kPlacement = kLeaf | 7u << 28;

uint leaf_first(uint link) { return link & 0xfffffff; }
uint leaf_count(uint link) { return link >> 28 & 7; }

struct Node {
  vec4 planes[6];  // of each child: the low x, the high x, the low y...
  uvec4 links, padding;
};
layout(buffer_reference, std430, buffer_reference_align = 16) TREE_ACCESS buffer Nodes { Node at[]; };

const uint kOneSided = 1, kSeeThrough = 2;
const uint kInsideOut = 4;  // mirrored by its joints, and so clockwise in the tree's own space

// Three corners for each triangle. Their w are its instance, counted from its placement's first; its index; its flags.
layout(buffer_reference, std430, buffer_reference_align = 16) TREE_ACCESS buffer Corners { uvec4 at[]; };

struct Placement {
  vec4 rows[3];  // of model_from_world's linear part; w is the model's origin in the world
  uint root, first_instance;
};
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Placements { Placement at[]; };

struct Trees {
  Nodes nodes;
  Corners corners;
  Placements placements;
};

#endif
