// Fits each level's outline and then its own textures to renders of the original, and keeps them if they are better.
#include "studio/bake/refine.h"

#include <fmt/format.h>
#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>

#include <algorithm>

#include "render/scene/gltf_levels.h"
#include "render/scene/levels.h"
#include "render/scene/procedural.h"
#include "studio/bake/mesh/atlas.h"
#include "studio/bake/mesh/subjects.h"
#include "studio/bake/refine_maps.h"
#include "studio/bake/refine_outline.h"
#include "studio/bake/views/views.h"
#include "studio/light/light.h"

namespace studio {
namespace {

using GpuScenePointer = std::shared_ptr<const render::GpuScene>;

// A software device would take hours over what a GPU does in seconds.
struct Effort {
  uint32_t views, rounds, most_pixels, check_views, check_samples;
};
constexpr Effort kGpuEffort{192, 24, 400, 6, 32}, kSoftwareEffort{32, 8, 128, 2, 16};

constexpr uint32_t kLeastPixels = 24, kMarginPixels = 8, kOutlinesPerView = 12;
constexpr uint64_t kMostViewBytes = uint64_t{1} << 30, kMostRefinedTexels = 1 << 22;
constexpr float kCameraDistance = 10;  // in radii
constexpr double kLeastGain = 0.05;

// Evenly round the vertical, and more from above than from below.
glm::vec3 learning_direction(uint32_t index) {
  const glm::vec2 spread = glm::fract(0.5 + glm::dvec2(0.7548776662466927, 0.5698402909980532) * (1.0 * index));
  const float up = 1 - 1.2F * spread.y - 0.8F * std::pow(spread.y, 8.0F);
  const float around = std::sqrt(std::max(1 - up * up, 0.0F));
  return {around * std::cos(2 * kPi * spread.x), up, around * std::sin(2 * kPi * spread.x)};
}

// A sun, mostly from above, and a sky that is brighter than the ground.
render::ProbeLight random_daylight(render::Random& random) {
  constexpr uint32_t kDirections = 64;
  const auto color = [&](float coolest, float warmest, float least, float most) {
    const float warmth = random.between(coolest, warmest);
    return glm::vec3(1 + warmth, 1, 1 - warmth) * random.log_between(least, most);
  };
  const glm::vec3 up = glm::normalize(glm::vec3(0, 1, 0) + 0.5F * random.direction());
  const glm::vec3 sky = color(-0.3F, 0.05F, 0.25F, 0.8F), ground = color(0, 0.1F, 0.1F, 0.35F);
  render::ProbeLight light{.sun = {random.direction(), color(0, 0.15F, 1.5F, 4.5F)}};
  if (random.chance(0.9F)) light.sun.direction.y = std::abs(light.sun.direction.y);
  for (const glm::vec3& direction : sphere_directions(kDirections)) {
    add_radiance(light.harmonics, direction,
                 (glm::dot(direction, up) > -0.1F ? sky : ground) * (4 * kPi / kDirections));
  }
  return light;
}

// One level, as it is seen when it has taken over.
struct RefineJob {
  RefinedLevel result;
  lod::Subject* subject = nullptr;
  glm::mat4 placement{1};  // turned as in the scene, and in the unit sphere
  float pixels = 0;        // across that sphere
  lod::Atlas atlas;

  uint32_t side() const { return static_cast<uint32_t>(pixels) + kMarginPixels; }
  render::Camera camera(const glm::vec3& direction, float zoom = 1) const {
    return camera_at(glm::vec3(0), direction, kCameraDistance, 2 * static_cast<float>(side()) / (pixels * zoom));
  }
};

// The meshes of all but those nodes, as they were found before they had levels.
std::vector<lod::Subject> subjects_of(render::Scene& scene, std::span<const uint32_t> untouched) {
  const std::vector<render::Node> nodes = scene.nodes;
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    if (std::ranges::binary_search(untouched, index)) continue;
    scene.nodes[index].levels.clear();
    scene.nodes[index].proxy.reset();
  }
  std::vector<lod::Subject> subjects = lod::find_subjects(scene);
  scene.nodes = nodes;
  return subjects;
}

std::vector<RefineJob> list_jobs(const render::Scene& scene, std::span<lod::Subject> subjects, const Effort& effort) {
  const std::vector<glm::mat4> world = render::world_transforms(scene);
  std::vector<RefineJob> jobs;
  for (lod::Subject& subject : subjects) {
    const render::Node& node = scene.nodes[subject.nodes[0]];
    const auto [center, radius] = subject.sphere;
    const float reported_radius = render::model_radius(scene, node.primitives);
    const glm::mat3 turn =
        node.skin ? glm::mat3(1) : glm::mat3_cast(render::decompose(world[subject.nodes[0]]).rotation);
    for (uint32_t at = 0; at < node.levels.size(); ++at) {
      const render::Level& level = node.levels[at];
      const float pixels = pixels_at_takeover(reported_radius, level);
      const bool is_mesh = !level.primitives.empty() && render::impostor_views(scene, level) == 0;
      if (!is_mesh || !(pixels >= kLeastPixels && pixels <= static_cast<float>(effort.most_pixels))) continue;
      jobs.push_back({{subject.nodes, at, level},
                      &subject,
                      glm::translate(glm::mat4(turn / radius), -center),
                      pixels_at_takeover(radius, level)});
    }
  }
  return jobs;
}

class Refiner {
 public:
  Refiner(const kit::Device& device, render::Scene& scene, const Effort& effort)
      : device_(device),
        scene_(scene),
        effort_(effort),
        outlines_(device),
        environment_(std::make_shared<render::GpuEnvironment>(device, render::make_environment(render::Lighting()))) {}

  // The level's mesh, with its points moved.
  lod::Mesh fit_outline(const RefineJob& job) {
    std::vector<glm::vec3> directions;
    for (uint32_t view = 0; view < kOutlinesPerView * effort_.views; ++view)
      directions.push_back(learning_direction(view));
    return refine_outline(outlines_, job.subject->simplifier, lod::gather(scene_, job.result.plain.primitives),
                          glm::scale(glm::mat4(1), glm::vec3(job.pixels / 2)) * job.placement,
                          {job.side(), directions});
  }

  void fit_textures(RefineJob& job, const lod::Sheet& sheet) {
    RefinedLevel& result = job.result;
    const size_t first_material = scene_.materials.size(), first_image = scene_.images.size(),
                 first_primitive = scene_.primitives.size();
    add_chart_tangents(job.atlas.repainted);
    const std::vector<uint32_t> primitives = lod::add_repainted(scene_, job.atlas, sheet);
    const std::span<render::Material> materials = std::span(scene_.materials).subspan(first_material);
    for (render::Material& material : materials) {
      const std::string& name = scene_.nodes[result.nodes[0]].name;
      material.name = fmt::format("{}{}LOD{}", name, name.empty() ? "" : " ", result.level + 1);
    }

    const GpuScenePointer original = stage(scene_.nodes[result.nodes[0]].primitives, job);
    TextureProblem problem(
        device_, {original, stage(primitives, job), environment_, unfitted_texture(scene_, materials[0]), job.side()});
    render::Random random(result.level);
    for (; result.views < effort_.views && problem.bytes() < kMostViewBytes; ++result.views) {
      const float zoom = random.between(0.8F, 1);  // a level is also seen from further away
      problem.add_view(job.camera(learning_direction(result.views), zoom), random_daylight(random));
    }
    store_fitted(problem.descend(effort_.rounds), materials, scene_);

    const std::vector<Snapshot> references = check_views(original, job);
    result.plain_flip = flip_of(stage(result.plain.primitives, job), job, references);
    result.refined_flip = flip_of(stage(primitives, job), job, references);
    result.kept = result.refined_flip < (1 - kLeastGain) * result.plain_flip;
    if (result.kept) {
      for (const uint32_t node : result.nodes) scene_.nodes[node].levels[result.level].primitives = primitives;
    } else {  // its vertices stay, and are never written
      scene_.primitives.resize(first_primitive);
      scene_.materials.resize(first_material);
      scene_.images.resize(first_image);
    }
  }

 private:
  GpuScenePointer stage(std::span<const uint32_t> primitives, const RefineJob& job) const {
    return std::make_shared<render::GpuScene>(device_, isolate(scene_, primitives, job.placement));
  }

  std::vector<Snapshot> check_views(GpuScenePointer scene, const RefineJob& job) const {
    const uint32_t side = job.side();
    render::Renderer renderer(
        std::move(scene),
        {{side, side}, {.samples = effort_.check_samples, .shadow_map_side = shadow_side_for(side)}, environment_});
    std::vector<Snapshot> snapshots;
    for (uint32_t view = 0; view < effort_.check_views; ++view) {
      snapshots.push_back(take_snapshot(device_, renderer, {job.camera(viewing_direction(view, effort_.check_views))}));
    }
    return snapshots;
  }

  double flip_of(GpuScenePointer scene, const RefineJob& job, std::span<const Snapshot> references) const {
    const std::vector<Snapshot> snapshots = check_views(std::move(scene), job);
    ObjectFlip flip;
    for (size_t view = 0; view < snapshots.size(); ++view) flip.add(references[view], snapshots[view]);
    return flip.mean();
  }

  const kit::Device& device_;
  render::Scene& scene_;
  Effort effort_;
  OutlineProblem outlines_;
  std::shared_ptr<const render::GpuEnvironment> environment_;
};

}  // namespace

float pixels_at_takeover(float radius, const render::Level& level) {
  return 2 * radius / level.error / render::kFadeRatio;
}

std::vector<RefinedLevel> refine_levels(const kit::Device& device, render::Scene& scene,
                                        std::span<const uint32_t> untouched, const RefineOptions& options) {
  Effort effort = device.is_software() ? kSoftwareEffort : kGpuEffort;
  if (options.views != 0) effort.views = options.views;
  Refiner refiner(device, scene, effort);
  std::vector<lod::Subject> subjects = subjects_of(scene, untouched);
  std::vector<RefineJob> jobs = list_jobs(scene, subjects, effort);
  size_t done = 0;
  const auto advance = [&] {
    if (options.on_progress) options.on_progress(done++, 2 * jobs.size());
  };
  advance();

  std::vector<RefineJob*> paintable;
  std::vector<const lod::SheetLayout*> layouts;
  for (RefineJob& job : jobs) {
    job.atlas = lod::lay_out_atlas(scene, refiner.fit_outline(job), job.result.plain.error);
    advance();
    if (const uint64_t texels = uint64_t{job.atlas.layout.size.x} * job.atlas.layout.size.y;
        texels == 0 || texels > kMostRefinedTexels) {
      advance();
      continue;
    }
    paintable.push_back(&job);
    layouts.push_back(&job.atlas.layout);
  }
  if (paintable.empty()) return {};
  lod::SheetPainter painter(device, scene, layouts);
  std::vector<RefinedLevel> results;
  for (RefineJob* job : paintable) {
    refiner.fit_textures(*job, painter.paint(results.size()));
    results.push_back(job->result);
    advance();
  }
  return results;
}

}  // namespace studio
