// Builds, uploads and updates the trees that trace.glsl walks.
#include "render/path/traced_scene.h"

#include <glm/matrix.hpp>

#include <algorithm>
#include <ranges>

#include "embedded/refit_comp_spv.h"

namespace render {
namespace {

// trace.glsl's stack has three entries for each level of both.
constexpr uint32_t kMeshLevels = 18;
constexpr uint32_t kUpperLevels = 14;
constexpr uint32_t kLeafTriangles = 3;

// The rest is as in bvh.glsl.
constexpr uint32_t kPlacementCount = 7;
constexpr uint32_t kOneSided = 1;
constexpr uint32_t kSeeThrough = 2;

struct LeafTriangle {
  glm::vec3 a;
  uint32_t instance;  // counts from its placement's first
  glm::vec3 b;
  uint32_t index;
  glm::vec3 c;
  uint32_t flags;
};

struct Placement {
  std::array<glm::vec4, 3> rows;  // of model_from_world's linear part; w is the model's origin in the world
  uint32_t root, first_instance;
  glm::uvec2 padding;
};

struct RefitConstants {
  TracedScene::Addresses buffers;
  VkDeviceAddress list;
  uint32_t first, count;
};

bool sees_through(const Material& material) { return material.blend || material.alpha_cutoff > 0; }

// A node that is flattened along one axis still shows its faces, so that axis gets a hair's thickness. Nothing if it
// is collapsed further.
std::optional<glm::mat3> invert(glm::dmat3 axes) {
  for (int axis = 0; axis < 3; ++axis) {
    const glm::dvec3 across = glm::cross(axes[(axis + 1) % 3], axes[(axis + 2) % 3]);
    const double area = glm::length(across);
    if (area > 0 && glm::length(axes[axis]) == 0) axes[axis] = across * (1e-7 / std::sqrt(area));
  }
  const glm::dmat3 inverse = glm::inverse(axes);
  const double size = glm::length(inverse[0]) + glm::length(inverse[1]) + glm::length(inverse[2]);
  return size < 1e18 ? std::optional(glm::mat3(inverse)) : std::nullopt;
}

// Rays cross the upper level in the world's coordinates, which are coarse far from the origin.
Bounds padded(const Bounds& box) {
  const glm::vec3 reach = glm::max(glm::abs(box.low), glm::abs(box.high));
  const float margin = 1e-6F * (reach.x + reach.y + reach.z);
  return margin < 1e30F ? Bounds{box.low - margin, box.high + margin} : Bounds{};
}

}  // namespace

struct TracedScene::Trees {
  std::vector<BvhNode> nodes;
  std::vector<LeafTriangle> triangles;
  std::array<std::vector<uint32_t>, kMeshLevels> deforming_nodes;  // by level
};

TracedScene::TracedScene(const GpuScene& scene) : scene_(scene), refit_(scene.device(), embedded::refit_comp_spv) {
  has_alpha_ = std::ranges::any_of(scene.scene().materials, sees_through);
  find_groups();
  Trees trees;
  trees.nodes.resize(std::max(groups_.size(), size_t{1}));  // room for the upper level
  std::map<std::vector<uint32_t>, uint32_t> shared_roots;
  for (Group& group : groups_) {
    std::vector<uint32_t> key{group.stride};
    for (uint32_t i = 0; i < group.count; ++i)
      key.push_back(scene.instances()[group.first_instance + i * group.stride].primitive);
    if (!group.deforms && !shared_roots.contains(key)) shared_roots[key] = add_tree(group, trees);
    group.root = group.deforms ? add_tree(group, trees) : shared_roots[key];
  }

  std::vector<uint32_t> refit_nodes;
  for (const auto& level : std::views::reverse(trees.deforming_nodes)) {
    refit_nodes.insert(refit_nodes.end(), level.begin(), level.end());
    if (!level.empty()) refit_level_ends_.push_back(static_cast<uint32_t>(refit_nodes.size()));
  }
  const kit::Device& device = scene.device();
  nodes_ = kit::make_buffer(device, trees.nodes);
  triangles_ = kit::make_buffer(device, trees.triangles);
  placements_ = kit::Buffer(device, groups_.size() * sizeof(Placement));
  refit_nodes_ = kit::make_buffer(device, refit_nodes);
}

// A node's primitives overlap, so one tree for them all is much faster than one for each.
void TracedScene::find_groups() {
  const std::vector<Instance>& instances = scene_.instances();
  for (uint32_t first = 0; first < instances.size();) {
    const Instance& leader = instances[first];
    const auto copies = static_cast<uint32_t>(std::max(scene_.scene().nodes[leader.node].instances.size(), size_t{1}));
    uint32_t end = first;
    while (end < instances.size() && instances[end].node == leader.node && instances[end].skinned == leader.skinned &&
           instances[end].deforms() == leader.deforms()) {
      end += copies;
    }
    for (uint32_t copy = 0; copy < copies; ++copy) {
      groups_.push_back({first + copy, copies, (end - first) / copies, leader.deforms()});
    }
    first = end;
  }
}

uint32_t TracedScene::add_tree(const Group& group, Trees& trees) const {
  const Scene& scene = scene_.scene();
  std::vector<LeafTriangle> triangles;
  std::vector<Bounds> boxes;
  for (uint32_t member = 0; member < group.count; ++member) {
    const uint32_t instance = group.first_instance + member * group.stride;
    const Primitive& primitive = scene.primitives[scene_.instances()[instance].primitive];
    const Material& material = scene.materials[primitive.material];
    const uint32_t flags = (material.double_sided ? 0 : kOneSided) | (sees_through(material) ? kSeeThrough : 0);
    for (uint32_t index = 0; index < primitive.index_count / 3; ++index) {
      const auto corner = [&](uint32_t i) {
        return scene.vertices[scene.indices[primitive.first_index + 3 * index + i]].position;
      };
      triangles.push_back(
          {corner(0), group.deforms ? instance : instance - group.first_instance, corner(1), index, corner(2), flags});
      Bounds& box = boxes.emplace_back();
      for (uint32_t i = 0; i < 3; ++i) box.add(corner(i));
    }
  }
  if (trees.triangles.size() + triangles.size() > kLeafFirstMask) {
    kit::refuse("the scene is past the limit of {} distinct triangles for tracing rays", kLeafFirstMask);
  }

  const Bvh bvh = build_bvh(boxes, kLeafTriangles, kMeshLevels);
  const auto root = static_cast<uint32_t>(trees.nodes.size());
  for (uint32_t index = 0, level = 0; index < bvh.nodes.size(); ++index) {
    if (index == bvh.level_ends[level]) ++level;
    if (group.deforms) trees.deforming_nodes.at(level).push_back(root + index);
    glm::uvec4& links = trees.nodes.emplace_back(bvh.nodes[index]).links;
    for (int i = 0; i < 4; ++i) links[i] += links[i] >= kLeaf ? static_cast<uint32_t>(trees.triangles.size()) : root;
  }
  for (const uint32_t index : bvh.order) trees.triangles.push_back(triangles[index]);
  return root;
}

void TracedScene::record_upper_level(const kit::Recorder& recorder, const Pose& pose) const {
  std::vector<Placement> placements;
  std::vector<Bounds> boxes;
  for (const Group& group : groups_) {
    const glm::mat4 transform = world_from_model(scene_.instances()[group.first_instance], pose);
    const std::optional<glm::mat3> inverse = invert(glm::dmat3(transform));
    const glm::mat3 rows = glm::transpose(inverse.value_or(glm::mat3(1)));
    const glm::vec3 origin = transform[3];
    placements.push_back({{glm::vec4(rows[0], origin.x), glm::vec4(rows[1], origin.y), glm::vec4(rows[2], origin.z)},
                          group.root,
                          group.deforms ? 0 : group.first_instance});
    Bounds box;
    for (uint32_t member = 0; inverse && member < group.count; ++member) {
      const Bounds part = scene_.bounds(scene_.instances()[group.first_instance + member * group.stride], pose);
      if (part.empty()) continue;
      box.add(part.low);
      box.add(part.high);
    }
    boxes.push_back(padded(box));
  }

  Bvh bvh = build_bvh(boxes, 1, kUpperLevels);
  for (BvhNode& node : bvh.nodes) {
    for (int i = 0; i < 4; ++i) {
      uint32_t& link = node.links[i];
      if (link > kLeaf) link = kLeaf | kPlacementCount << kLeafCountShift | bvh.order[link & kLeafFirstMask];
    }
  }
  kit::record_update(scene_.device(), recorder.commands(), nodes_, std::as_bytes(std::span(bvh.nodes)));
  kit::record_update(scene_.device(), recorder.commands(), placements_, std::as_bytes(std::span(placements)));
}

void TracedScene::record_update(kit::Recorder& recorder, const FrameState& state) {
  constexpr uint32_t kNodesInGroup = 16;
  record_upper_level(recorder, state.shot.pose);
  recorder.barrier();
  uint32_t first = 0;
  for (const uint32_t end : refit_level_ends_) {
    // A dispatch may have no more than 65535 groups across.
    const uint32_t groups = (end - first + kNodesInGroup - 1) / kNodesInGroup;
    const uint32_t rows = groups / UINT16_MAX + 1;
    const RefitConstants constants{addresses(), refit_nodes_.address(), first, end - first};
    refit_.run(recorder, {.push = constants, .shared = &state.set}, {(groups + rows - 1) / rows, rows});
    recorder.barrier();
    first = end;
  }
}

}  // namespace render
