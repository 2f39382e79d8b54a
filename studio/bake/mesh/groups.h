// Finds the nodes that can be merged into proxies: those that are near each other, and always move as one.
#pragma once

#include <map>

#include "render/scene/scene.h"

namespace studio::lod {

struct Group {
  struct Member {
    uint32_t node = 0;
    glm::mat4 anchor_from_node{1};
  };

  std::optional<uint32_t> anchor;  // the node that they move with, or else they stand still in the world
  std::vector<Member> members;
};

// `centers` has the nodes to group, each with its mesh's centre. A group has at least two members. Where there are
// many, small groups are followed by one that has them all.
std::vector<Group> find_groups(const render::Scene& scene, const std::map<uint32_t, glm::vec3>& centers);

}  // namespace studio::lod
