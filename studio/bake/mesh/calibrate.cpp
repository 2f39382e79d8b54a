// Renders each level beside its original once, finely. Shrinking those pictures then shows the two from further off.
#include "studio/bake/mesh/calibrate.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <map>

#include "render/scene/levels.h"
#include "render/scene/procedural.h"
#include "studio/bake/mesh/bake_meshes.h"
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
// Of the subjects with the most triangles. The rest are taken to be like them.
constexpr size_t kMostMeasured = 32, kMostMeasuredInSoftware = 6;
constexpr float kFactorIfUnknown = 2;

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

// A node for each subject, undeformed.
render::Scene make_test_stage(const render::Scene& scene, std::span<const Subject* const> subjects) {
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
  return stage;
}

class LevelTester {
 public:
  LevelTester(const kit::Device& device, const render::Scene& scene, std::span<const Subject* const> subjects,
              float budget)
      : device_(device),
        subjects_(subjects),
        budget_(budget),
        stage_(std::make_shared<render::GpuScene>(device, make_test_stage(scene, subjects))),
        renderer_(stage_, {.extent = {kSideStep, kSideStep}, .settings = {.shadow_map_side = 512, .lod_fade = false}}) {
  }

  // By how much the level's error must be raised; infinity if it never looks right. Only a budget that is wider than
  // the usual one lowers an error.
  float factor(size_t subject, const render::Level& level) {
    const float least = std::min(MeshOptions().error / budget_, 1.0F);
    const double goal = (render::impostor_views(stage_->scene(), level) != 0 ? kImpostorMargin : kMargin) * budget_;
    const std::vector<std::array<Snapshot, 2>> pairs = photograph(subject, level.error);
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

 private:
  // Of a subject that is too large for the picture, each view shows another part.
  std::vector<std::array<Snapshot, 2>> photograph(size_t index, float error) {
    const Subject& subject = *subjects_[index];
    const auto [center, radius] = subject.sphere;
    const float pixels_per_radius = kPixelsOfError * radius / error;
    const auto steps = static_cast<uint32_t>(std::ceil(2 * pixels_per_radius / kSideStep)) + 1;
    const uint32_t side = std::min(steps * kSideStep, kWidestSide);
    renderer_.resize({side, side});
    render::Shot shot{.pose = render::rest_pose(stage_->scene())};
    std::ranges::fill(shot.pose.world_from_node, glm::scale(glm::mat4(1), glm::vec3(0)));
    shot.pose.world_from_node[index] = glm::translate(glm::scale(glm::mat4(1), glm::vec3(1 / radius)), -center);

    const Mesh& mesh = subject.ladder.empty() ? subject.simplifier.mesh() : subject.ladder.back().mesh;
    const uint32_t views = side < kWidestSide ? kViewsOfSmall : kViewsOfLarge;
    render::Random random(0);
    std::vector<std::array<Snapshot, 2>> pairs;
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
  float budget_;
  std::shared_ptr<const render::GpuScene> stage_;
  render::Renderer renderer_;
};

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

void skip_empty_proxies(render::Scene& scene) {
  for (render::Node& node : scene.nodes) {
    while (node.proxy && scene.nodes[*node.proxy].levels.empty()) node.proxy = scene.nodes[*node.proxy].proxy;
    if (node.primitives.empty() && node.levels.empty()) node.proxy.reset();
  }
}

}  // namespace

void calibrate(const kit::Device& device, render::Scene& scene, std::span<const Subject> subjects, float budget,
               const std::function<void(size_t done, size_t total)>& report) {
  const size_t most = device.is_software() ? kMostMeasuredInSoftware : kMostMeasured;
  const std::vector<const Subject*> order = in_order_of_need(scene, subjects, most / 2);
  if (order.empty()) return;
  const size_t measured = std::min(order.size(), most);
  LevelTester tester(device, scene, std::span(order).first(measured), budget);
  std::map<std::pair<bool, bool>, std::vector<float>> found;  // by whether it is a proxy's, and an impostor
  for (size_t at = 0; at < order.size(); ++at) {
    report(std::min(at, measured), measured);
    const std::vector<render::Level> levels = scene.nodes[order[at]->nodes[0]].levels;
    std::vector<float> factors;
    for (const render::Level& level : levels) {
      std::vector<float>& alike = found[{order[at]->is_proxy, render::impostor_views(scene, level) != 0}];
      const float usual = alike.empty() ? kFactorIfUnknown : alike[alike.size() * 3 / 4];
      factors.push_back(at < measured ? tester.factor(at, level) : usual);
      if (at < measured) alike.insert(std::ranges::upper_bound(alike, factors.back()), factors.back());
    }
    for (const uint32_t node : order[at]->nodes) scene.nodes[node].levels = put_off(levels, factors);
  }
  skip_empty_proxies(scene);
}

}  // namespace studio::lod
