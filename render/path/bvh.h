// Builds a bounding volume hierarchy with four children to a node, by the binned surface area heuristic. Needs no GPU.
#pragma once

#include "render/scene/scene.h"

namespace render {

// A link is a node's index, or else kLeaf | count << kLeafCountShift | first. As in bvh.glsl.
inline constexpr uint32_t kLeaf = 1U << 31;
inline constexpr uint32_t kLeafCountShift = 28;
inline constexpr uint32_t kLeafFirstMask = (1U << kLeafCountShift) - 1;

// An unused child is a leaf of nothing, with an empty box.
struct BvhNode {
  std::array<glm::vec4, 6> planes;  // of each child: the low x, the high x, the low y...
  glm::uvec4 links{kLeaf};
  glm::uvec4 padding{0};  // to one cache line

  BvhNode();
  void set_box(int child, const Bounds& box);
};

struct Bvh {
  std::vector<BvhNode> nodes;        // level by level, from the root
  std::vector<uint32_t> level_ends;  // in `nodes`
  std::vector<uint32_t> order;       // leaves are ranges of this list of items
};

// Items whose boxes are empty are left out. A leaf has up to `leaf_size` items, which is at most 4. There are at most
// `max_levels` levels, if that many can hold the items at all, however they lie.
Bvh build_bvh(std::span<const Bounds> boxes, uint32_t leaf_size, uint32_t max_levels);

}  // namespace render
