// Lists the instances of every level, and shares each chain's pixels out among them.
#include "render/scene/levels.h"

#include <glm/matrix.hpp>

#include <algorithm>
#include <cmath>

#include "render/scene/camera.h"

namespace render {
namespace {

// A fade moves in steps, so that shadow maps need not be drawn again for every twitch of the camera.
constexpr float kFadeSteps = 64;

float pixels_per_length(const LevelView& view, const Bounds& bounds) {
  const Camera& camera = view.camera;
  const auto height = static_cast<float>(view.height);
  if (camera.orthographic_half_height) return height / (2 * *camera.orthographic_half_height);
  const glm::vec3 eye = position(camera);
  return distance_for_pixels(1, 1, camera, view.height) / glm::distance(eye, glm::clamp(eye, bounds.low, bounds.high));
}

// From 0 to 1, for an error that looks so many pixels large.
float faded_in(float pixels, const LevelView& view) {
  if (!(pixels <= view.error) || view.error <= 0) return 0;
  if (!view.fade) return 1;
  return std::round(std::min(std::log(view.error / pixels) / std::log(kFadeRatio), 1.0F) * kFadeSteps) / kFadeSteps;
}

// What the coarser levels of a chain and its proxies have taken.
struct Taken {
  float share = 0;
  float error = 0;  // in the world; the largest of any that is drawn
};

float sink_of(float share, float error) {
  constexpr float kErrors = 2, kRamp = 8;
  return kErrors * error * std::min(kRamp * (1 - share), 1.0F);
}

}  // namespace

float stretch(const glm::mat4& transform) {
  const glm::dmat3 axes(transform);
  return static_cast<float>(std::max({glm::length(axes[0]), glm::length(axes[1]), glm::length(axes[2])}));
}

uint32_t impostor_views(const Scene& scene, const Level& level) {
  return level.primitives.size() == 1 ? scene.materials[scene.primitives[level.primitives[0]].material].impostor_views
                                      : 0;
}

std::span<const Material> full_detail_materials(const Scene& scene) {
  if (!has_levels(scene)) return scene.materials;
  size_t count = 0;
  for (const Node& node : scene.nodes) {
    for (const uint32_t index : node.primitives) count = std::max(count, size_t{scene.primitives[index].material} + 1);
  }
  return std::span(scene.materials).first(count);
}

bool has_levels(const Scene& scene) {
  return std::ranges::any_of(scene.nodes, [](const Node& node) { return !node.levels.empty(); });
}

bool has_impostors(const Scene& scene) { return std::ranges::any_of(scene.materials, &Material::impostor_views); }

float distance_for_pixels(float length, float pixels, const Camera& camera, uint32_t height) {
  return length / pixels * static_cast<float>(height) / (2 * std::tan(camera.vertical_fov / 2));
}

LevelTable list_levels(const Scene& scene) {
  LevelTable table{list_instances(scene)};
  std::vector<size_t> first_chains;  // of each node
  size_t full = 0;                   // the node's first instance
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    const Node& node = scene.nodes[index];
    const size_t copies = std::max(node.instances.size(), size_t{1});
    first_chains.push_back(table.chains.size());
    for (size_t copy = 0; copy < copies && (!node.levels.empty() || node.proxy); ++copy) {
      Chain& chain = table.chains.emplace_back(Chain{.place = {.node = index}, .steps = {{}}});
      if (!node.instances.empty()) chain.place.node_from_model = node.instances[copy];
      for (size_t i = 0; i < node.primitives.size(); ++i) {
        chain.steps[0].instances.push_back(static_cast<uint32_t>(full + i * copies + copy));
      }
      for (const Level& level : node.levels) {
        chain.steps.push_back({.error = level.error, .impostor = impostor_views(scene, level) != 0});
        for (const uint32_t primitive : level.primitives) {
          chain.steps.back().instances.push_back(static_cast<uint32_t>(table.instances.size()));
          table.instances.push_back(make_instance(scene, index, primitive));
          table.instances.back().node_from_model = chain.place.node_from_model;
        }
      }
    }
    full += node.primitives.size() * copies;
  }
  for (Chain& chain : table.chains) {
    if (const std::optional<uint32_t> proxy = scene.nodes[chain.place.node].proxy) chain.proxy = first_chains[*proxy];
  }
  return table;
}

float stretch(const Scene& scene, const Chain& chain, const Pose& pose) {
  const std::optional<uint32_t> skin = scene.nodes[chain.place.node].skin;
  if (!skin) return stretch(world_from_model(chain.place, pose));
  float most = 0;
  for (const glm::mat4& joint : pose.joints[*skin]) most = std::max(most, stretch(joint));
  return most;
}

std::vector<Share> choose_levels(const Scene& scene, const LevelTable& table, const Pose& pose,
                                 std::span<const Bounds> bounds, const LevelView& view) {
  std::vector<Share> shares(table.instances.size());
  std::vector<Taken> by_levels(table.chains.size());
  for (size_t index = table.chains.size(); index-- > 0;) {
    const Chain& chain = table.chains[index];
    const float scale = stretch(scene, chain, pose);
    const float pixels = bounds[index].empty() ? INFINITY : scale * pixels_per_length(view, bounds[index]);
    const bool flattened = glm::determinant(glm::dmat3(world_from_model(chain.place, pose))) == 0;
    Taken taken = chain.proxy ? by_levels[*chain.proxy] : Taken{};
    for (size_t level = chain.steps.size(); level-- > 0;) {
      const Chain::Step& step = chain.steps[level];
      if (level == 0) by_levels[index] = taken;
      const float wanted = level == 0 ? 1 : step.impostor && flattened ? 0 : faded_in(step.error * pixels, view);
      Share share{0, 0};
      if (wanted > taken.share) {
        const float error = std::max(taken.error, step.error * scale);
        share = {taken.share, wanted, sink_of(wanted - taken.share, error)};
        taken = {wanted, error};
      }
      for (const uint32_t instance : step.instances) shares[instance] = share;
    }
  }
  return shares;
}

}  // namespace render
