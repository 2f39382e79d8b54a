// Decides which meshes end in an impostor, paints what needs painting, and puts the levels in the scene.
#include "studio/bake/mesh/bake_meshes.h"

#include <algorithm>
#include <map>

#include "render/scene/levels.h"
#include "studio/bake/mesh/atlas.h"
#include "studio/bake/mesh/calibrate.h"

namespace studio::lod {
namespace {

constexpr size_t kLeastImpostorTriangles = 128;
// The more impostors there are, the smaller each is, down to the last of these sides.
constexpr std::array kImpostorSides{48U, 32U, 16U};
constexpr size_t kImpostorTexels = size_t{1} << 21, kMostImpostors = 256;
// A level is worth having if the next one's error is this much larger.
constexpr float kLeastErrorRatio = 1.3F;
constexpr float kAtlasTexelOfError = 0.7F;

// What is painted for a subject.
struct Plan {
  std::vector<Atlas> atlases;  // for each rung of a proxy
  std::optional<SheetLayout> impostor;
  float impostor_error = 0;
};

// For each subject, the error in its own units past which proxies have taken over from all its nodes.
std::vector<float> errors_of_handover(const render::Scene& scene, const std::vector<Subject>& subjects) {
  const std::vector<glm::mat4> world = render::world_transforms(scene);
  std::map<uint32_t, float> proxies;  // the first error of each, in the world
  for (const Subject& each : subjects) {
    if (each.is_proxy) proxies[each.nodes[0]] = each.ladder[0].error * render::stretch(world[each.nodes[0]]);
  }
  std::vector<float> errors;
  for (const Subject& subject : subjects) {
    float& error = errors.emplace_back();
    for (const uint32_t node : subject.nodes) {
      const std::optional<uint32_t> proxy = scene.nodes[node].proxy;
      error = std::max(error, proxy ? proxies.at(*proxy) / render::stretch(world[node]) : INFINITY);
    }
  }
  return errors;
}

void plan_impostors(const render::Scene& scene, std::vector<Subject>& subjects, std::vector<Plan>& plans) {
  const std::vector<float> handovers = errors_of_handover(scene, subjects);
  std::vector<size_t> chosen;
  uint32_t side = 0;
  for (const uint32_t candidate : kImpostorSides) {
    side = candidate;
    chosen.clear();
    for (size_t at = 0; at < subjects.size(); ++at) {
      const Subject& subject = subjects[at];
      const Mesh& mesh = subject.simplifier.mesh();
      if (subject.rigid && mesh.triangle_count() >= kLeastImpostorTriangles && can_be_impostor(scene, mesh) &&
          impostor_error(subject.sphere, side) * kLeastErrorRatio < handovers[at]) {
        chosen.push_back(at);
      }
    }
    if (chosen.size() * side * side * kImpostorViews * kImpostorViews <= kImpostorTexels) break;
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](size_t at) { return placed_triangles(scene, subjects[at]); });
  chosen.resize(std::min(chosen.size(), kMostImpostors));
  for (const size_t at : chosen) {
    Subject& subject = subjects[at];
    const float error = plans[at].impostor_error = impostor_error(subject.sphere, side);
    plans[at].impostor = lay_out_impostor(subject.mesh_within(error / 5), subject.sphere, side);
    while (subject.ladder.size() > (subject.is_proxy ? 1 : 0) &&
           subject.ladder.back().error * kLeastErrorRatio > error) {
      subject.ladder.pop_back();
    }
    if (!subject.ladder.empty() && subject.ladder.back().error >= error) plans[at].impostor.reset();
  }
}

// In the order in which add_levels takes their sheets.
std::vector<const SheetLayout*> list_layouts(const std::vector<Plan>& plans) {
  std::vector<const SheetLayout*> layouts;
  for (const Plan& plan : plans) {
    for (const Atlas& atlas : plan.atlases) layouts.push_back(&atlas.layout);
    if (plan.impostor) layouts.push_back(&*plan.impostor);
  }
  return layouts;
}

void add_levels(render::Scene& scene, const Subject& subject, const Plan& plan, const std::function<Sheet()>& paint) {
  std::vector<render::Level> levels;
  for (size_t at = 0; at < subject.ladder.size(); ++at) {
    const auto& [mesh, error] = subject.ladder[at];
    levels.push_back(
        {subject.is_proxy ? add_repainted(scene, plan.atlases[at], paint()) : add_primitives(scene, mesh), error});
  }
  if (plan.impostor) {
    levels.push_back({{add_impostor(scene, *plan.impostor, subject.sphere, paint())}, plan.impostor_error});
  }
  for (const uint32_t node : subject.nodes) scene.nodes[node].levels = levels;
}

}  // namespace
}  // namespace studio::lod

namespace studio {

std::set<uint32_t> bake_meshes(const kit::Device& device, render::Scene& scene, const MeshOptions& options) {
  using namespace lod;
  constexpr size_t kStepsOfStage = 100, kStages = 3;
  const auto report = [&](size_t stage, size_t done, size_t total) {
    if (options.on_progress)
      options.on_progress(kStepsOfStage * (stage * total + done) / total, kStepsOfStage * kStages);
  };
  std::vector<Subject> subjects = find_subjects(scene);
  for (size_t at = 0; at < subjects.size(); ++at) {
    build_ladder(subjects[at]);
    report(0, at + 1, subjects.size());
  }
  if (options.proxies) add_proxies(scene, subjects);

  std::vector<Plan> plans(subjects.size());
  if (options.impostors) plan_impostors(scene, subjects, plans);
  for (size_t at = 0; at < subjects.size(); ++at) {
    if (!subjects[at].is_proxy) continue;
    for (const auto& [mesh, error] : subjects[at].ladder) {
      plans[at].atlases.push_back(lay_out_atlas(scene, mesh, kAtlasTexelOfError * error));
    }
  }

  const std::vector<const SheetLayout*> layouts = list_layouts(plans);
  std::optional<SheetPainter> painter;
  if (!layouts.empty()) painter.emplace(device, scene, layouts);
  size_t painted = 0;
  for (size_t at = 0; at < subjects.size(); ++at) {
    add_levels(scene, subjects[at], plans[at], [&] {
      report(1, painted, layouts.size());
      return painter->paint(painted++);
    });
  }
  painter.reset();
  std::set<uint32_t> measured =
      calibrate(device, scene, subjects, options.error, [&](size_t done, size_t total) { report(2, done, total); });
  report(2, 1, 1);
  return measured;
}

}  // namespace studio
