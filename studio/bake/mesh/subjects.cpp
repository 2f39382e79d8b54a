// Lists a scene's meshes and groups, and simplifies each step by step.
#include "studio/bake/mesh/subjects.h"

#include <algorithm>
#include <future>
#include <map>
#include <queue>

#include "render/scene/levels.h"

namespace studio::lod {
namespace {

// Errors as shares of the radius. At an error of one pixel, a radius is then that many pixels long.
constexpr float kFinestError = 1.0F / 2048, kProxyError = 1.0F / 48, kCoarsestError = 1.0F / 6;
constexpr float kErrorStep = 1.5F;
// A level must have at most a share of the triangles of the one before, and save this many. Large levels are further
// apart, since they take most of the file.
constexpr double kMostKeptIfLarge = 0.55, kMostKept = 0.76;
constexpr size_t kLeastSaved = 16, kLargeLevel = 1024;
constexpr size_t kRungsAtOnce = 4;  // more would take too much memory for a large mesh
constexpr size_t kMostMergedTriangles = size_t{1} << 22, kMostProxyTriangles = size_t{1} << 16;

Subject make_subject(const render::Scene& scene, Mesh mesh) {
  const Sphere sphere = bounding_sphere(mesh);
  return {Simplifier(scene, std::move(mesh)), sphere};
}

// A level cannot have a skin that moves only some of its triangles.
bool can_have_levels(const render::Scene& scene, const render::Node& node) {
  const auto skinned = [&](uint32_t primitive) { return scene.primitives[primitive].influences_per_vertex > 0; };
  return !node.primitives.empty() && node.levels.empty() && !node.proxy &&
         std::ranges::all_of(node.primitives, skinned) == std::ranges::any_of(node.primitives, skinned);
}

std::vector<glm::mat4> placements_of(const render::Scene& scene, const Subject& subject, const render::Pose& pose) {
  std::vector<glm::mat4> placements;
  for (const uint32_t index : subject.nodes) {
    const render::Node& node = scene.nodes[index];
    const glm::mat4 world_from_node = node.skin ? glm::mat4(1) : pose.world_from_node[index];
    if (node.instances.empty()) placements.push_back(world_from_node);
    for (const glm::mat4& copy : node.instances) placements.push_back(world_from_node * copy);
  }
  return placements;
}

void pin_shared_borders(const render::Scene& scene, std::vector<Subject>& subjects) {
  constexpr size_t kMostOfOneMesh = size_t{1} << 22;  // past this it is scattered about, as grass is, and joins nothing
  const render::Pose pose = render::rest_pose(scene);
  const render::Bounds world = render::world_bounds(scene, pose);
  std::vector<glm::ivec3> cells;
  std::vector<std::pair<Point*, size_t>> owners;  // with the number of its placement
  size_t placement = 0;
  for (Subject& subject : subjects) {
    const std::vector<Point*> border = subject.simplifier.border_points();
    const std::vector<glm::mat4> placements = placements_of(scene, subject, pose);
    if (border.size() * placements.size() > kMostOfOneMesh) continue;
    for (const glm::mat4& world_from_model : placements) {
      for (Point* point : border) {
        cells.push_back(cell_of(world_from_model * glm::vec4(point->position, 1), world));
        owners.emplace_back(point, placement);
      }
      ++placement;
    }
  }
  std::vector<uint32_t> numbers;
  const size_t count = number_distinct(cells, numbers);
  std::vector<std::optional<size_t>> last(count);
  std::vector<bool> shared(count);
  for (size_t at = 0; at < owners.size(); ++at) {
    if (last[numbers[at]].value_or(owners[at].second) != owners[at].second) shared[numbers[at]] = true;
    last[numbers[at]] = owners[at].second;
  }
  for (size_t at = 0; at < owners.size(); ++at) owners[at].first->pinned |= shared[numbers[at]];
}

// With nothing in it if it would be too large.
Mesh merge_group(const Group& group, const std::map<uint32_t, const Subject*>& by_node) {
  render::Bounds bounds;
  for (const auto& [node, transform] : group.members) {
    const Sphere& sphere = by_node.at(node)->sphere;
    for (const float side : {-0.5F, 0.5F}) {
      bounds.add(glm::vec3(transform * glm::vec4(sphere.center, 1)) +
                 side * sphere.radius * render::stretch(transform));
    }
  }
  Mesh merged;
  for (const auto& [node, transform] : group.members) {
    merge(merged, by_node.at(node)->mesh_within(bounds.radius() * kProxyError / 4 / render::stretch(transform)),
          transform);
    if (merged.triangle_count() > kMostMergedTriangles) return {};
  }
  return merged;
}

std::optional<Subject> make_proxy(const render::Scene& scene, Mesh merged) {
  if (merged.indices.empty()) return std::nullopt;
  Subject proxy = make_subject(scene, std::move(merged));
  proxy.is_proxy = true;
  build_ladder(proxy);
  return proxy.ladder.empty() ? std::nullopt : std::optional(std::move(proxy));
}

}  // namespace

const Mesh& Subject::mesh_within(float error) const {
  const auto past = std::ranges::upper_bound(ladder, error, {}, &Rung::error);
  return past == ladder.begin() ? simplifier.mesh() : std::prev(past)->mesh;
}

std::vector<Subject> find_subjects(const render::Scene& scene) {
  std::vector<Subject> subjects;
  std::map<std::vector<uint32_t>, size_t> by_primitives;
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    const render::Node& node = scene.nodes[index];
    if (!can_have_levels(scene, node)) continue;
    const auto [entry, is_new] = by_primitives.try_emplace(node.primitives, subjects.size());
    if (is_new) subjects.push_back(make_subject(scene, gather(scene, node.primitives)));
    Subject& subject = subjects[entry->second];
    subject.nodes.push_back(index);
    if (node.skin || !node.weights.empty()) subject.rigid = false;
  }
  std::erase_if(subjects, [](const Subject& subject) { return !(subject.sphere.radius > 0); });
  pin_shared_borders(scene, subjects);
  return subjects;
}

size_t placed_triangles(const render::Scene& scene, const Subject& subject) {
  size_t copies = 0;
  for (const uint32_t node : subject.nodes) copies += std::max(scene.nodes[node].instances.size(), size_t{1});
  return copies * subject.simplifier.mesh().triangle_count();
}

// A proxy's first level is there to save draws, so it need not save triangles.
void build_ladder(Subject& subject) {
  const float first = subject.is_proxy ? kProxyError : kFinestError;
  const int steps = static_cast<int>(std::log(kCoarsestError / first) / std::log(kErrorStep));
  size_t before = subject.is_proxy ? 2 * kMostProxyTriangles : subject.simplifier.mesh().triangle_count();
  const auto make_rung = [&](int step) {
    const float error = subject.sphere.radius * first * std::pow(kErrorStep, static_cast<float>(step));
    return Rung{subject.simplifier.simplify(error), error};
  };
  std::queue<std::future<Rung>> coming;
  for (int step = 0, started = 0; step <= steps && before > kLeastSaved; ++step, coming.pop()) {
    while (started <= steps && coming.size() < kRungsAtOnce)
      coming.push(std::async(std::launch::async, make_rung, started++));
    auto [mesh, error] = coming.front().get();
    const size_t count = mesh.triangle_count();
    if (count == 0) break;
    const bool large = count > std::max(kLargeLevel, subject.simplifier.mesh().triangle_count() / 5);
    const double most = large ? kMostKeptIfLarge : kMostKept;
    if (static_cast<double>(count) > most * static_cast<double>(before) || count + kLeastSaved > before) continue;
    before = count;
    subject.ladder.push_back({std::move(mesh), error});
  }
}

void add_proxies(render::Scene& scene, std::vector<Subject>& subjects) {
  std::map<uint32_t, const Subject*> by_node;
  std::map<uint32_t, glm::vec3> centers;
  for (const Subject& subject : subjects) {
    for (const uint32_t node : subject.nodes) {
      if (!subject.rigid || !scene.nodes[node].instances.empty()) continue;  // copies are one draw as they are
      by_node[node] = &subject;
      centers[node] = subject.sphere.center;
    }
  }
  std::vector<Subject> proxies;
  for (const Group& group : find_groups(scene, centers)) {
    std::optional<Subject> proxy = make_proxy(scene, merge_group(group, by_node));
    if (!proxy) continue;
    const auto index = static_cast<uint32_t>(scene.nodes.size());
    scene.nodes.push_back({.parent = group.anchor, .name = "proxy"});
    for (const Group::Member& member : group.members) {
      uint32_t top = member.node;
      while (scene.nodes[top].proxy) top = *scene.nodes[top].proxy;
      if (top != index) scene.nodes[top].proxy = index;
    }
    proxy->nodes = {index};
    proxies.push_back(*std::move(proxy));
  }
  std::ranges::move(proxies, std::back_inserter(subjects));
}

}  // namespace studio::lod
