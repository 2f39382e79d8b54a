// A few steps of the fit for each frame, anchored to the frame before, and then smoothed.
#include "studio/fit/light_tracker.h"

#include <algorithm>

#include "base/median.h"
#include "studio/fit/depth_probe.h"
#include "studio/fit/findings.h"

namespace studio {
namespace {

constexpr uint32_t kSteps = 16, kLeastPixels = 30;
constexpr float kNewShare = 0.35F;  // of each frame's light in the result

Window window_round(const Mesh& mesh, const Pinhole& camera) {
  const glm::vec3 center = glm::inverse(camera.world_from_camera) * glm::vec4(mesh.center, 1);
  const Window whole = whole_window(camera.intrinsics.size);
  const float side = std::ceil(2.2F * mesh.radius * camera.intrinsics.focal.y / -center.z);
  if (!(side > 1 && side < whole.side)) return whole;
  return {glm::round(glm::clamp(camera.intrinsics.pixel_of(center), -whole.side, 2 * whole.side) - side / 2), side};
}

}  // namespace

LightTracker::LightTracker(const kit::Device& device, const Light& light, std::optional<Mesh> object)
    : problem_(device),
      has_object_(object.has_value()),
      unit_(std::max(luminance(mean_irradiance(light)) / kPi, 1e-9F)),
      estimate_{scaled(light, glm::vec3(1 / unit_)), {View{}}},
      steady_(light) {
  if (!object) return;
  mesh_ = std::move(*object);
  problem_.mesh().load(mesh_, kSize);
  for (const MeshMaterial& material : mesh_.materials) estimate_.materials.push_back(material.factors);
  problem_.bounce = mean_albedo(measure_materials(mesh_), estimate_.materials);
}

float LightTracker::look(const Photo& frame, const Pinhole& camera) {
  if (mesh_.triangles.empty()) return 0;
  const Window window = has_object_ ? window_round(mesh_, camera) : whole_window(frame.size);
  targets_ = Crop(frame, window, kSize / 2).targets(kSize, 1 / unit_);
  estimate_.views[0] = view_of(camera, mesh_, window);
  problem_.set_targets(kSize, targets_);
  render_ = problem_.render(estimate_).pixels;
  // A pixel at the mesh's edge also shows what is behind it.
  const auto is_covered = [&](size_t pixel) { return pixel < render_.size() && render_[pixel].a > 0; };
  float covered = 0;
  for (size_t pixel = 0; pixel < targets_.size(); ++pixel) {
    const std::array around{pixel, pixel - 1, pixel + 1, pixel - kSize, pixel + kSize};
    if (!std::ranges::all_of(around, is_covered)) targets_[pixel].weight = 0;
    covered += targets_[pixel].weight;
  }
  return covered;
}

// Shading is linear in the albedo, so the photo over a white render is the albedo that reproduces the photo.
void LightTracker::adopt_surface(const Photo& frame, const Pinhole& camera, const DepthMap& depth) {
  mesh_ = mesh_of_depth(depth, camera, kSize);
  if (mesh_.triangles.empty()) return;
  estimate_.materials = {MaterialFactors{}};
  problem_.bounce = glm::vec3(0.3F);
  problem_.mesh().load(mesh_, kSize);
  first_coverage_ = look(frame, camera);
  Texture& albedo = mesh_.materials[0].color;
  albedo = {glm::uvec2(kSize), {}, render::Wrap::Clamp, render::Wrap::Clamp, false};
  for (size_t pixel = 0; pixel < targets_.size(); ++pixel) {
    const glm::vec3 white = render_[pixel].a > 0 ? glm::vec3(render_[pixel]) : mean_irradiance(estimate_.light) / kPi;
    albedo.texels.emplace_back(glm::min(targets_[pixel].color / glm::max(white, 0.01F), 100.0F), 1);
  }
  problem_.mesh().load_materials(mesh_.materials);
}

void LightTracker::refine() {
  // A change of exposure or a lamp switched off is too far for a few steps, and the median ratio gives it at once.
  for (int channel = 0; channel < 3; ++channel) {
    std::vector<float> ratios;
    for (size_t pixel = 0; pixel < targets_.size(); ++pixel) {
      const Target& target = targets_[pixel];
      if (target.weight > 0 && target.clipped[channel] == 0 && render_[pixel][channel] > 1e-5F) {
        ratios.push_back(target.color[channel] / render_[pixel][channel]);
      }
    }
    // A black frame, as at a cut, must not wipe out the light's shape.
    const float ratio = ratios.size() < kLeastPixels ? 1 : tensorpass::median(ratios);
    if (ratio < 0.02F) return;
    estimate_.light = scaled(estimate_.light, glm::vec3(1) + glm::mat3(ratio - 1)[channel]);
  }
  const float level = std::max(luminance(mean_irradiance(estimate_.light)) / kPi, 1e-6F);
  problem_.exposure = 0.5F / std::max(mean_luminance(targets_), 1e-6F);
  for (Target& target : targets_) target.color *= problem_.exposure;
  problem_.exposure *= level;
  problem_.set_targets(kSize, targets_);
  estimate_.light = scaled(estimate_.light, glm::vec3(1 / level));
  Descent descent{kSteps, {.l1 = 1, .negative = 0.01F, .anchor = 0.02F}};
  descent.rate(Group::Ambient) = descent.rate(Group::Sun) = 0.01F;
  descent.rate(Group::ToSun) = 0.008F;
  problem_.descend(estimate_, descent);
  estimate_.light = scaled(estimate_.light, glm::vec3(level));
  problem_.exposure = 1;
}

const Light& LightTracker::update(const Photo& frame, const Pinhole& camera, const std::function<DepthMap()>& surface) {
  const float coverage = look(frame, camera);
  if (coverage >= kLeastPixels) refine();
  if (!has_object_ && coverage <= 0.7F * first_coverage_) adopt_surface(frame, camera, surface());
  steady_ = blend(steady_, without_negative_irradiance(scaled(estimate_.light, glm::vec3(unit_))), kNewShare);
  return steady_;
}

}  // namespace studio
