// Flattens an estimate into parameters, and back.
#include "studio/diff/parameters.h"

#include <glm/gtc/quaternion.hpp>

#include <algorithm>

namespace studio {
namespace {

// The shadow kernel blurs as much as a disc whose radius is its own over this.
constexpr float kKernelPerDisc = std::numbers::sqrt2_v<float>;

}  // namespace

std::vector<Parameter> pack(const Estimate& estimate, float least_softness) {
  std::vector<Parameter> parameters;
  uint32_t owner = 0;
  const auto add = [&](Group group, std::initializer_list<float> values) {
    for (const float value : values) parameters.push_back({group, owner, value});
  };
  const auto add_vector = [&](Group group, const glm::vec3& vector) { add(group, {vector.x, vector.y, vector.z}); };
  const Light& light = estimate.light;
  for (const glm::vec3& coefficient : light.ambient) add_vector(Group::Ambient, coefficient);
  add_vector(Group::Sun, light.sun);
  add_vector(Group::ToSun, light.to_sun);
  add(Group::Softness, {std::hypot(least_softness, kKernelPerDisc * light.sun_radius)});
  for (owner = 0; owner < estimate.views.size(); ++owner) {
    add(Group::Turn, {0, 0, 0});
    add(Group::Shift, {0, 0});
    add(Group::Distance, {0});
    add(Group::Zoom, {0});
  }
  for (owner = 0; owner < estimate.materials.size(); ++owner) {
    add_vector(Group::Albedo, estimate.materials[owner].albedo);
    add(Group::Roughness, {estimate.materials[owner].roughness});
    add(Group::Metalness, {estimate.materials[owner].metalness});
  }
  return parameters;
}

void unpack(std::span<const float> values, float least_softness, Estimate& estimate) {
  size_t at = 0;
  const auto next = [&] { return values[at++]; };
  const auto next_vector = [&] { return glm::vec3{next(), next(), next()}; };
  Light& light = estimate.light;
  for (glm::vec3& coefficient : light.ambient) coefficient = next_vector();
  light.sun = next_vector();
  light.to_sun = glm::normalize(next_vector());
  const float softness = next();
  const float added = std::sqrt(std::max(softness * softness - least_softness * least_softness, 0.0F));
  light.sun_radius = std::max(added / kKernelPerDisc, kSunRadius);
  for (View& view : estimate.views) {
    view.rotation = glm::mat3_cast(glm::normalize(glm::quat(1, next_vector() / 2.0F))) * view.rotation;
    const glm::vec2 shift{next(), next()};
    const float distance = std::exp(next());
    const float zoom = std::exp(next());
    view.center = glm::vec3(glm::vec2(view.center) + shift, view.center.z * zoom) * distance;
    view.focal *= zoom;
  }
  for (MaterialFactors& material : estimate.materials) material = {next_vector(), next(), next()};
}

}  // namespace studio
