// Sorts nodes by what moves them, and halves each set until its parts are small.
#include "studio/bake/mesh/groups.h"

#include <algorithm>
#include <map>

namespace studio::lod {
namespace {

// A large scene gets larger groups, and not more of them.
constexpr size_t kUsualMembers = 16, kMostGroups = 32;

struct Placed {
  Group::Member member;
  glm::vec3 center;
};

Group group_of(std::optional<uint32_t> anchor, std::span<const Placed> nodes) {
  Group group{anchor};
  for (const Placed& each : nodes) group.members.push_back(each.member);
  return group;
}

void add_halves(std::optional<uint32_t> anchor, std::span<Placed> nodes, size_t most, std::vector<Group>& groups) {
  if (nodes.size() <= most) return groups.push_back(group_of(anchor, nodes));
  render::Bounds box;
  for (const Placed& each : nodes) box.add(each.center);
  const glm::vec3 size = box.high - box.low;
  const int axis = size.x >= size.y && size.x >= size.z ? 0 : size.y >= size.z ? 1 : 2;
  std::ranges::stable_sort(nodes, {}, [&](const Placed& each) { return each.center[axis]; });
  add_halves(anchor, nodes.first(nodes.size() / 2), most, groups);
  add_halves(anchor, nodes.subspan(nodes.size() / 2), most, groups);
}

// Joints count as moving, since a program may pose them without any animation.
std::vector<bool> find_moving(const render::Scene& scene) {
  std::vector<bool> moving(scene.nodes.size());
  for (const render::Animation& animation : scene.animations) {
    for (const render::Channel& channel : animation.channels) moving[channel.node] = true;
  }
  for (const render::Skin& skin : scene.skins) {
    for (const uint32_t joint : skin.joints) moving[joint] = true;
  }
  return moving;
}

}  // namespace

std::vector<Group> find_groups(const render::Scene& scene, const std::map<uint32_t, glm::vec3>& centers) {
  const std::vector<bool> moving = find_moving(scene);
  std::vector<std::optional<uint32_t>> anchors(scene.nodes.size());
  std::vector<glm::mat4> anchor_from_node(scene.nodes.size(), glm::mat4(1));
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    const render::Node& node = scene.nodes[index];
    anchors[index] = moving[index] ? index : node.parent ? anchors[*node.parent] : std::nullopt;
    if (moving[index]) continue;
    anchor_from_node[index] = (node.parent ? anchor_from_node[*node.parent] : glm::mat4(1)) * node.parent_from_node;
  }
  std::map<std::optional<uint32_t>, std::vector<Placed>> sets;
  for (const auto& [node, center] : centers) {
    sets[anchors[node]].push_back({{node, anchor_from_node[node]}, anchor_from_node[node] * glm::vec4(center, 1)});
  }

  std::vector<Group> groups;
  for (auto& [anchor, nodes] : sets) {
    if (nodes.size() < 2) continue;
    const size_t first = groups.size();
    add_halves(anchor, nodes, std::max(kUsualMembers, nodes.size() / kMostGroups + 1), groups);
    if (groups.size() > first + 1) groups.push_back(group_of(anchor, nodes));
  }
  return groups;
}

}  // namespace studio::lod
