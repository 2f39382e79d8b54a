// The stages of a fit: silhouette, then light, then material, each from coarse to fine.
#include "studio/fit/fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/stopwatch.h"
#include "studio/fit/findings.h"
#include "studio/fit/light_search.h"
#include "studio/fit/pose_search.h"

namespace studio {
namespace {

enum class Kind : uint8_t { Candidates, Silhouette, Light, Material };

struct Stage {
  Kind kind;
  uint32_t divisor;  // of the size
  float share;       // of the steps
  // These scale the learning rates.
  float pose, light;
};

constexpr std::array kStages{Stage{Kind::Candidates, 8, 8, 0.05F, 0},     Stage{Kind::Silhouette, 4, 10, 0.02F, 0},
                             Stage{Kind::Silhouette, 2, 12, 0.008F, 0},   Stage{Kind::Light, 4, 15, 0, 0.04F},
                             Stage{Kind::Light, 2, 25, 0.004F, 0.03F},    Stage{Kind::Light, 1, 30, 0.0015F, 0.015F},
                             Stage{Kind::Material, 2, 30, 0.001F, 0.03F}, Stage{Kind::Material, 1, 20, 0.0005F, 0.01F}};

constexpr uint32_t kSearchSize = 32, kLeastColorSize = 64;
constexpr Weights kAllTerms{
    .l1 = 0.8F, .ssim = 0.2F, .mask = 4, .smooth = 2e-4F, .negative = 0.05F, .sun = 2e-4F, .tint = 1e-4F};

class Fitter {
 public:
  Fitter(const kit::Device& device, const Mesh& mesh, std::span<const Observation> observations,
         const FitOptions& options)
      : mesh_(mesh),
        observations_(observations),
        options_(options),
        covers_(measure_materials(mesh)),
        problem_(device) {
    for (const MeshMaterial& material : mesh.materials) estimate_.materials.push_back(material.factors);
    for (const Observation& observation : observations) {
      check_photo(observation.photo);
      const Crop& crop = crops_.emplace_back(observation.photo, mask_window(observation.photo), options.size);
      estimate_.views.push_back(view_of(observation.camera, mesh, crop.window()));
    }
    choose_units();
    problem_.mesh().load(mesh, options.size);
    occlusion_ = problem_.mesh().occlusion();
  }

  Fit run() {
    check_starts();
    float shares = 0, done = 0;
    for (const Stage& stage : kStages) shares += is_wanted(stage) ? stage.share : 0;
    const auto steps_by = [&](float share) { return std::lround(share / shares * static_cast<float>(options_.steps)); };
    for (const Stage& stage : kStages) {
      if (!is_wanted(stage)) continue;
      run_stage(stage, static_cast<uint32_t>(steps_by(done + stage.share) - steps_by(done)));
      done += stage.share;
    }
    return finish();
  }

 private:
  // Photos are scaled to a mean of 0.5 and the light to about 1, so that one set of rates suits every input.
  void choose_units() {
    float mean = 0;
    for (size_t index = 0; index < crops_.size(); ++index) {
      const std::vector<Target> targets = crops_[index].targets(options_.size, 1);
      const Photo& photo = observations_[index].photo;
      if (std::ranges::none_of(targets, [](const Target& target) { return target.weight > 0; })) {
        kit::refuse(
            "{}: the object is too small or too thin for any pixel to lie well inside it\n"
            "  use a closer photo, or a larger --size",
            photo.name);
      }
      mean += mean_luminance(targets) / static_cast<float>(crops_.size());
    }
    if (!std::isnormal(0.5F / mean))
      kit::refuse("{}: the object is black, so it shows no light", observations_[0].photo.name);
    photo_scale_ = 0.5F / mean;
    problem_.bounce = mean_albedo(covers_, estimate_.materials);
    problem_.exposure = 0.5F / std::max(luminance(problem_.bounce), 0.02F);
    if (options_.light) estimate_.light = scaled(*options_.light, glm::vec3(photo_scale_ / problem_.exposure));
  }

  uint32_t size_of(const Stage& stage) const {
    const uint32_t least = stage.kind == Kind::Candidates ? kSearchSize + 8 : kLeastColorSize;
    return std::min(options_.size,
                    stage.kind == Kind::Candidates ? least : std::max(options_.size / stage.divisor, least));
  }

  std::vector<Target> set_targets(uint32_t size) {
    std::vector<Target> all;
    for (const Crop& crop : crops_) {
      const std::vector<Target> targets = crop.targets(size, photo_scale_);
      all.insert(all.end(), targets.begin(), targets.end());
    }
    problem_.set_targets(size, all);
    return all;
  }

  bool has_outlines() const { return std::ranges::any_of(crops_, &Crop::has_outline); }
  bool searches(size_t view) const {
    return observations_[view].is_guess && options_.unknowns.pose && crops_[view].has_outline();
  }

  void check_starts() {
    const uint32_t size = std::min(options_.size, 2 * kLeastColorSize);
    const std::vector<Target> targets = set_targets(size);
    const std::vector<bool> covered = problem_.coverage(estimate_);
    for (size_t view = 0, pixel = 0; view < crops_.size(); ++view) {
      bool overlaps = searches(view);
      for (; pixel < (view + 1) * size * size; ++pixel) {
        overlaps = overlaps || (covered[pixel] && targets[pixel].weight + targets[pixel].silhouette > 0);
      }
      if (!overlaps) refuse_start(observations_[view], mesh_);
    }
  }

  bool is_wanted(const Stage& stage) const {
    const Unknowns& unknowns = options_.unknowns;
    if (stage.kind == Kind::Material) return unknowns.albedo || unknowns.roughness || unknowns.metalness;
    if (stage.kind == Kind::Light) return unknowns.light || (stage.pose > 0 && (unknowns.pose || unknowns.focal));
    return has_outlines() && (unknowns.pose || (unknowns.focal && stage.kind == Kind::Silhouette));
  }

  Descent descent_of(const Stage& stage, uint32_t steps) const {
    const Unknowns& unknowns = options_.unknowns;
    Descent descent{steps, stage.kind >= Kind::Light ? kAllTerms : Weights{.mask = 1}, {}, held_albedo_};
    descent.weights.smooth *= options_.stiffness;
    descent.weights.tint *= options_.stiffness;
    if (!has_outlines()) descent.weights.mask = 0;
    if (unknowns.pose) {
      descent.rate(Group::Turn) = stage.pose;
      descent.rate(Group::Shift) = descent.rate(Group::Distance) = stage.pose / 2;
    }
    if (unknowns.focal && stage.kind != Kind::Candidates) descent.rate(Group::Zoom) = 3 * stage.pose;
    if (unknowns.light) {
      descent.rate(Group::Ambient) = stage.light;
      descent.rate(Group::Sun) = 1.5F * stage.light;
      descent.rate(Group::ToSun) = descent.rate(Group::Softness) = stage.light / 3;
    }
    if (stage.kind == Kind::Material) {
      descent.rate(Group::Albedo) = unknowns.albedo ? stage.light : 0;
      descent.rate(Group::Roughness) = unknowns.roughness ? stage.light : 0;
      descent.rate(Group::Metalness) = unknowns.metalness ? stage.light : 0;
    }
    return descent;
  }

  void run_stage(const Stage& stage, uint32_t steps) {
    const tensorpass::Stopwatch watch;
    const char* name = stage.kind == Kind::Material ? "material" : stage.kind == Kind::Light ? "light" : "silhouette";
    StageReport report{name, size_of(stage)};
    const auto on_step = [&](const Losses& losses) {
      report.losses.push_back(static_cast<float>(losses.total()));
      if (options_.on_step) options_.on_step();
    };
    if (stage.kind == Kind::Candidates) {
      choose_poses(report.size, descent_of(stage, steps), on_step);
    } else {
      if (stage.kind == Kind::Light && options_.unknowns.light && !coverage_) start_light();
      if (stage.kind == Kind::Material && options_.unknowns.albedo) fix_albedo_scale();
      set_targets(report.size);
      problem_.descend(estimate_, descent_of(stage, steps), on_step);
    }
    report.seconds = watch.milliseconds() / 1000;
    stages_.push_back(std::move(report));
  }

  std::vector<Candidate> candidates_for(size_t view) {
    const View& start = estimate_.views[view];
    if (!crops_[view].has_outline()) return {{start}};
    const std::vector<Target> targets = crops_[view].targets(kSearchSize, photo_scale_);
    PoseSearch search(problem_, estimate_, kSearchSize, targets);
    if (!searches(view)) return search.around(start);
    std::vector<Candidate> candidates = search.anywhere(start);
    candidates.push_back({start, 0.9F});
    return candidates;
  }

  // All the photos' candidates descend together. Shading then decides between those whose silhouettes fit alike, as a
  // symmetric object's do from the front and from behind.
  void choose_poses(uint32_t size, const Descent& descent, const std::function<void(const Losses&)>& on_step) {
    std::vector<std::vector<Candidate>> candidates;
    Estimate all{estimate_.light, {}, estimate_.materials};
    std::vector<Target> targets;
    for (size_t view = 0; view < crops_.size(); ++view) {
      const std::vector<Target> own = crops_[view].targets(size, photo_scale_);
      for (const Candidate& candidate : candidates.emplace_back(candidates_for(view))) {
        all.views.push_back(candidate.view);
        targets.insert(targets.end(), own.begin(), own.end());
      }
    }
    problem_.set_targets(size, targets);
    problem_.descend(all, descent, on_step);

    const Evaluation evaluation = problem_.evaluate(all, descent.weights);
    const std::vector<Sample> samples = problem_.render(all).samples;
    const size_t pixels = size_t{size} * size;
    for (size_t view = 0, index = 0; view < crops_.size(); ++view) {
      double best = HUGE_VAL;
      for (const Candidate& candidate : candidates[view]) {
        const float shading =
            search_light(std::span(samples).subspan(index * pixels, pixels),
                         std::span(targets).subspan(index * pixels, pixels), occlusion_, problem_.exposure)
                .error;
        const double outline = evaluation.views[index].mask * static_cast<double>(all.views.size());
        const double error = (outline + 0.1 * shading + 0.002) * candidate.handicap;
        if (error < best) estimate_.views[view] = all.views[index];
        best = std::min(best, error);
        ++index;
      }
    }
  }

  void start_light() {
    const std::vector<Target> targets = set_targets(std::min(options_.size, 2 * kLeastColorSize));
    const FoundLight found = search_light(problem_.render(estimate_).samples, targets, occlusion_, problem_.exposure);
    coverage_ = found.coverage;
    if (!options_.light) estimate_.light = found.light;
  }

  // Twice the light on half the albedo gives the same matte image, so one albedo has to stay.
  void fix_albedo_scale() {
    if (options_.unknowns.light && !held_albedo_) {
      const HeldAlbedo held = hold_albedo(mesh_, covers_, estimate_);
      held_albedo_ = held.material;
      ambiguities_.push_back(held.ambiguity);
    }
    problem_.bounce = mean_albedo(covers_, estimate_.materials);
  }

  Fit finish() {
    if (options_.unknowns.light) estimate_.light = without_negative_irradiance(estimate_.light);
    Fit result{.file = {.light = scaled(estimate_.light, glm::vec3(problem_.exposure / photo_scale_)),
                        .ambiguities = ambiguities_},
               .size = options_.size,
               .stages = stages_};
    if (!options_.unknowns.light) result.file.light = *options_.light;
    if (coverage_) note_unseen_normals(*coverage_, result.file.ambiguities);
    const std::vector<Target> targets = set_targets(options_.size);
    const Rendering rendering = problem_.render(estimate_);
    for (size_t view = 0; view < crops_.size(); ++view) {
      const auto part = [&](const auto& images) {
        const auto pixels = static_cast<ptrdiff_t>(images.size() / crops_.size());
        return std::vector(images.begin() + view * pixels, images.begin() + (view + 1) * pixels);
      };
      const Window& window = crops_[view].window();
      result.file.cameras.push_back(camera_of(estimate_.views[view], mesh_, window, observations_[view].photo.size));
      result.matches.push_back(
          {window, part(targets), {part(rendering.pixels), part(rendering.samples)}, photo_scale_});
      measure_match(result.matches.back());
    }
    for (size_t index = 0; index < mesh_.materials.size(); ++index) {
      result.file.materials.push_back({mesh_.materials[index].name, estimate_.materials[index]});
    }
    return result;
  }

  const Mesh& mesh_;
  std::span<const Observation> observations_;
  const FitOptions& options_;
  std::vector<MaterialCover> covers_;
  std::vector<Crop> crops_;
  Problem problem_;
  Occlusion occlusion_;
  Estimate estimate_;
  float photo_scale_ = 1;
  std::optional<float> coverage_;  // of normals, once the light has been searched for
  std::optional<uint32_t> held_albedo_;
  std::vector<Ambiguity> ambiguities_;
  std::vector<StageReport> stages_;
};

}  // namespace

uint32_t natural_size(std::span<const Observation> observations, uint32_t most) {
  float widest = kSearchSize;
  for (const Observation& observation : observations) widest = std::max(widest, mask_window(observation.photo).side);
  return std::min(static_cast<uint32_t>(widest), most);
}

Fit fit(const kit::Device& device, const Mesh& mesh, std::span<const Observation> observations,
        const FitOptions& options) {
  return Fitter(device, mesh, observations, options).run();
}

}  // namespace studio
