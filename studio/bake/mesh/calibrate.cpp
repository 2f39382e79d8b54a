// Renders each level beside its original once, finely. Shrinking those pictures then shows the two from further off.
#include "studio/bake/mesh/calibrate.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <map>

#include "render/scene/levels.h"
#include "render/scene/procedural.h"
#include "studio/bake/mesh/bake_meshes.h"
#include "studio/bake/mesh/layers.h"
#include "studio/bake/views/views.h"

namespace studio::lod {
namespace {

// A small picture costs less, and varies more from one side to the next.
constexpr uint32_t kViewsOfLarge = 4, kViewsOfSmall = 9;
constexpr float kPixelsOfError = 4;  // in the pictures that are rendered
constexpr std::array kShrinkings{1U, 2U, 4U, 6U, 8U, 12U, 16U, 24U, 48U};
constexpr uint32_t kSideStep = kShrinkings.back(), kWidestSide = 6 * kSideStep;
// Other views and other light are not quite as good as those that are measured. An impostor also loses to its mipmaps
// and its dither, which a fine picture does not show.
constexpr double kMargin = 0.9, kImpostorMargin = 0.8;
// Of the subjects with the most triangles. The rest get a cautious guess.
constexpr size_t kMostMeasured = 32, kMostMeasuredInSoftware = 6;
constexpr float kLeastGuess = 3;  // at the usual budget
// An impostor is worth its memory if it saves a triangle for each so many of its texels.
constexpr size_t kTexelsOfSavedTriangle = 1024;

Snapshot shrink(const Snapshot& large, uint32_t factor) {
  const uint32_t side = large.color[0].width / factor;
  Snapshot small{.covered = std::vector<bool>(size_t{side} * side)};
  small.color.fill({side, side});
  for (size_t at = 0; at < large.covered.size(); ++at) {
    const size_t to = at / (side * factor) / factor * side + at % (side * factor) / factor;
    for (size_t c = 0; c < 3; ++c)
      small.color[c].values[to] += large.color[c].values[at] / static_cast<float>(factor * factor);
    if (large.covered[at]) small.covered[to] = true;
  }
  return small;
}

// A node for each subject and then for each of their layers, all undeformed.
render::Scene make_test_stage(const render::Scene& scene, std::span<const Subject* const> subjects,
                              std::span<const std::vector<Layer>> layers) {
  render::Scene stage = scene;
  stage.nodes.clear();
  stage.skins.clear();
  stage.animations.clear();
  stage.lights.clear();
  stage.cameras.clear();
  if (stage.lighting.sun == glm::vec3(0)) stage.lighting.sun = render::Lighting().sun;
  for (const Subject* subject : subjects) {
    const render::Node& node = scene.nodes[subject->nodes[0]];
    stage.nodes.push_back(
        {.primitives = subject->is_proxy ? add_primitives(stage, subject->simplifier.mesh()) : node.primitives,
         .weights = node.weights,
         .levels = node.levels});
  }
  for (const std::vector<Layer>& near : layers) {
    for (const Layer& layer : near) {
      stage.nodes.push_back(
          {.primitives = scene.nodes[layer.node].primitives, .weights = scene.nodes[layer.node].weights});
    }
  }
  return stage;
}

class LevelTester {
 public:
  LevelTester(const kit::Device& device, const render::Scene& scene, std::span<const Subject* const> subjects,
              std::span<const std::vector<Layer>> layers, float budget)
      : device_(device),
        subjects_(subjects),
        layers_(layers),
        budget_(budget),
        stage_(std::make_shared<render::GpuScene>(device, make_test_stage(scene, subjects, layers))),
        renderer_(stage_, {.extent = {kSideStep, kSideStep}, .settings = {.shadow_map_side = 512, .lod_fade = false}}) {
  }

  // By how much the level's error must be raised; infinity if it never looks right. Only a budget that is wider than
  // the usual one lowers an error.
  float factor(size_t subject, const render::Level& level) {
    const double goal = (render::impostor_views(stage_->scene(), level) != 0 ? kImpostorMargin : kMargin) * budget_;
    const Pairs alone = photograph(subject, level.error, {});
    const float needed = factor_for(alone, goal);
    if (layers_[subject].empty() || std::isinf(needed)) return needed;
    Pairs layered = photograph(subject, level.error, layers_[subject]);
    for (size_t view = 0; view < alone.size(); ++view) {  // the layers' own pixels would water the mean down
      for (size_t side = 0; side < 2; ++side) layered[view][side].covered = alone[view][side].covered;
    }
    return std::max(needed, factor_for(layered, goal));
  }

 private:
  using Pairs = std::vector<std::array<Snapshot, 2>>;  // the original and the level, in each view

  float factor_for(const Pairs& pairs, double goal) const {
    const float least = std::min(MeshOptions().error / budget_, 1.0F);
    std::optional<std::pair<float, double>> failed;  // the factor before, and its FLIP
    for (const uint32_t shrinking : kShrinkings) {
      const float factor = static_cast<float>(shrinking) / kPixelsOfError;
      if (2 * factor <= least) continue;
      ObjectFlip flip;
      for (const auto& [original, simple] : pairs) flip.add(shrink(original, shrinking), shrink(simple, shrinking));
      if (flip.mean() <= goal) {
        const double past = failed ? (goal - flip.mean()) / (failed->second - flip.mean()) : 0;
        return std::max(glm::mix(factor, failed ? failed->first : factor, past), least);
      }
      failed = {factor, flip.mean()};
    }
    return INFINITY;
  }

  // Of a subject that is too large for the picture, each view shows another part.
  Pairs photograph(size_t index, float error, std::span<const Layer> layers) {
    const Subject& subject = *subjects_[index];
    const auto [center, radius] = subject.sphere;
    const float pixels_per_radius = kPixelsOfError * radius / error;
    const auto steps = static_cast<uint32_t>(std::ceil(2 * pixels_per_radius / kSideStep)) + 1;
    const uint32_t side = std::min(steps * kSideStep, kWidestSide);
    renderer_.resize({side, side});
    render::Shot shot{.pose = render::rest_pose(stage_->scene())};
    std::ranges::fill(shot.pose.world_from_node, glm::scale(glm::mat4(1), glm::vec3(0)));
    shot.pose.world_from_node[index] = glm::translate(glm::scale(glm::mat4(1), glm::vec3(1 / radius)), -center);
    size_t node = subjects_.size();
    for (const std::vector<Layer>& earlier : layers_.first(index)) node += earlier.size();
    for (const Layer& layer : layers) {
      shot.pose.world_from_node[node++] = shot.pose.world_from_node[index] * layer.subject_from_node;
    }

    const Mesh& mesh = subject.ladder.empty() ? subject.simplifier.mesh() : subject.ladder.back().mesh;
    const uint32_t views = side < kWidestSide ? kViewsOfSmall : kViewsOfLarge;
    render::Random random(0);
    Pairs pairs;
    for (uint32_t view = 0; view < views; ++view) {
      const glm::vec3 part =
          (point_on(mesh, (static_cast<float>(view) + random.between(0, 1)) / views) - center) / radius;
      const float room = std::max(1 - static_cast<float>(side) / 2 / pixels_per_radius, 0.0F);
      shot.camera = camera_at(part * std::min(room / std::max(glm::length(part), 1e-6F), 1.0F),
                              viewing_direction(view, views), 4, 1);
      shot.camera.orthographic_half_height = static_cast<float>(side) / 2 / pixels_per_radius;
      shot.camera.far_plane = 8;
      pairs.push_back({snapshot(shot, std::numeric_limits<float>::min()), snapshot(shot, 1.01F * kPixelsOfError)});
    }
    return pairs;
  }

  // The centre of the triangle at which that share of the mesh's area has gone by.
  static glm::vec3 point_on(const Mesh& mesh, float share) {
    const auto at = [&](size_t corner) { return mesh.vertices[mesh.indices[corner]].vertex.position; };
    std::vector<double> sums;
    for (size_t i = 0; i < mesh.indices.size(); i += 3) {
      sums.push_back((i == 0 ? 0 : sums.back()) + glm::length(glm::cross(at(i + 1) - at(i), at(i + 2) - at(i))));
    }
    const auto first = static_cast<size_t>(3 * (std::ranges::lower_bound(sums, share * sums.back()) - sums.begin()));
    return (at(first) + at(first + 1) + at(first + 2)) / 3.0F;
  }

  // The other subjects are shrunk to nothing, so any limit above 0 gives them their simplest levels.
  Snapshot snapshot(const render::Shot& shot, float lod_error) {
    render::Settings settings = renderer_.settings();
    settings.lod_error = lod_error;
    renderer_.set_settings(settings);
    return take_snapshot(device_, renderer_, shot);
  }

  const kit::Device& device_;
  std::span<const Subject* const> subjects_;
  std::span<const std::vector<Layer>> layers_;  // of each subject
  float budget_;
  std::shared_ptr<const render::GpuScene> stage_;
  render::Renderer renderer_;
};

// `found` is in rising order. Its subjects may all be flat or dull, so it can only raise the guess.
float guess_factor(std::span<const float> found, float budget) {
  const float least = std::clamp(kLeastGuess * MeshOptions().error / budget, 1.0F, kSideStep / kPixelsOfError);
  return found.empty() ? least : std::max(found[found.size() * 3 / 4], least);
}

// A level is of no use if a simpler one takes over about as early.
std::vector<render::Level> put_off(std::vector<render::Level> levels, std::span<const float> factors) {
  std::vector<render::Level> kept;
  for (size_t at = levels.size(); at-- > 0;) {
    levels[at].error *= factors[at];
    if (levels[at].error * render::kFadeRatio < (kept.empty() ? INFINITY : kept.front().error))
      kept.insert(kept.begin(), levels[at]);
  }
  return kept;
}

// Those that have levels, by their triangles. Proxies have the most, so only the first few keep their places.
std::vector<const Subject*> in_order_of_need(const render::Scene& scene, std::span<const Subject> subjects,
                                             size_t proxies) {
  std::vector<const Subject*> all, order, later;
  for (const Subject& subject : subjects) {
    if (!scene.nodes[subject.nodes[0]].levels.empty()) all.push_back(&subject);
  }
  std::ranges::stable_sort(all, std::greater(), [&](const Subject* each) { return placed_triangles(scene, *each); });
  size_t seen = 0;
  for (const Subject* each : all) (each->is_proxy && ++seen > proxies ? later : order).push_back(each);
  order.insert(order.end(), later.begin(), later.end());
  return order;
}

// Of one copy of the node from afar, if it has those levels. A proxy with none leaves its members to be drawn.
size_t fewest_triangles(const render::Scene& scene, uint32_t node, std::span<const render::Level> levels) {
  size_t count = 0;
  for (const uint32_t index : levels.empty() ? scene.nodes[node].primitives : levels.back().primitives) {
    count += scene.primitives[index].index_count / 3;
  }
  if (count > 0) return count;
  for (uint32_t member = 0; member < node; ++member) {
    if (scene.nodes[member].proxy == node) count += fewest_triangles(scene, member, scene.nodes[member].levels);
  }
  return count;
}

// A proxy's members must have their final levels.
std::vector<render::Level> levels_that_pay(const render::Scene& scene, const Subject& subject,
                                           std::span<const float> factors) {
  const std::vector<render::Level>& levels = scene.nodes[subject.nodes[0]].levels;
  if (levels.empty() || render::impostor_views(scene, levels.back()) == 0) return put_off(levels, factors);
  const std::vector<render::Level> meshes = put_off({levels.begin(), levels.end() - 1}, factors);
  const render::Material& material = scene.materials[scene.primitives[levels.back().primitives[0]].material];
  const kit::Image& map = scene.images[material.textures[render::kBaseColorMap]->image];
  const size_t copies = placed_triangles(scene, subject) / subject.simplifier.mesh().triangle_count();
  const size_t saved = std::max(fewest_triangles(scene, subject.nodes[0], meshes), size_t{2}) - 2;
  return copies * saved * kTexelsOfSavedTriangle >= size_t{map.width} * map.height ? put_off(levels, factors) : meshes;
}

void skip_empty_proxies(render::Scene& scene) {
  for (render::Node& node : scene.nodes) {
    while (node.proxy && scene.nodes[*node.proxy].levels.empty()) node.proxy = scene.nodes[*node.proxy].proxy;
    if (node.primitives.empty() && node.levels.empty()) node.proxy.reset();
  }
}

}  // namespace

std::set<uint32_t> calibrate(const kit::Device& device, render::Scene& scene, std::span<const Subject> subjects,
                             float budget, const std::function<void(size_t done, size_t total)>& report) {
  const size_t most = device.is_software() ? kMostMeasuredInSoftware : kMostMeasured;
  const std::vector<const Subject*> order = in_order_of_need(scene, subjects, most / 2);
  if (order.empty()) return {};
  const size_t measured = std::min(order.size(), most);
  std::vector<std::vector<Layer>> layers;
  for (const Subject* subject : std::span(order).first(measured))
    layers.push_back(find_layers(scene, *subject, subjects));
  LevelTester tester(device, scene, std::span(order).first(measured), layers, budget);
  std::map<std::pair<bool, bool>, std::vector<float>> found;  // by whether it is a proxy's, and an impostor
  std::map<const Subject*, std::vector<float>> factors;
  for (size_t at = 0; at < order.size(); ++at) {
    report(std::min(at, measured), measured);
    for (const render::Level& level : scene.nodes[order[at]->nodes[0]].levels) {
      std::vector<float>& alike = found[{order[at]->is_proxy, render::impostor_views(scene, level) != 0}];
      const float factor = at < measured ? tester.factor(at, level) : guess_factor(alike, budget);
      factors[order[at]].push_back(factor);
      // What layers do to a level says nothing of other meshes.
      if (at < measured && layers[at].empty()) alike.insert(std::ranges::upper_bound(alike, factor), factor);
    }
  }
  for (const Subject& subject : subjects) {
    const std::vector<render::Level> levels = levels_that_pay(scene, subject, factors[&subject]);
    for (const uint32_t node : subject.nodes) scene.nodes[node].levels = levels;
  }
  skip_empty_proxies(scene);
  std::set<uint32_t> nodes;
  for (const Subject* subject : std::span(order).first(measured))
    nodes.insert(subject->nodes.begin(), subject->nodes.end());
  return nodes;
}

}  // namespace studio::lod
