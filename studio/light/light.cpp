// Arithmetic on a sun and its ambient harmonics.
#include "studio/light/light.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include <algorithm>
#include <cmath>

namespace studio {
namespace {

std::array<float, 9> harmonic_basis(const glm::vec3& direction) {
  const float x = direction.x, y = direction.y, z = direction.z;
  std::array<float, 9> basis{1, y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y};
  for (size_t k = 0; k < basis.size(); ++k) basis[k] *= kHarmonicFactors[k];
  return basis;
}

}  // namespace

glm::vec3 evaluate(const Harmonics& harmonics, const glm::vec3& direction) {
  const std::array<float, 9> basis = harmonic_basis(direction);
  glm::vec3 value(0);
  for (size_t k = 0; k < basis.size(); ++k) value += basis[k] * harmonics[k];
  return value;
}

void add_radiance(Harmonics& harmonics, const glm::vec3& direction, const glm::vec3& amount) {
  const std::array<float, 9> basis = harmonic_basis(direction);
  for (size_t k = 0; k < basis.size(); ++k) harmonics[k] += basis[k] * amount;
}

Harmonics transformed(const Harmonics& harmonics, const glm::mat3& new_from_old) {
  // An icosahedron's corners integrate polynomials up to the fifth degree exactly.
  Harmonics result{};
  for (int corner = 0; corner < 12; ++corner) {
    glm::vec3 direction(0);
    direction[corner % 3] = corner < 6 ? 1 : -1;
    direction[(corner + 1) % 3] = std::numbers::phi_v<float> * (corner % 6 < 3 ? 1.0F : -1.0F);
    direction = glm::normalize(direction);
    add_radiance(result, new_from_old * direction, evaluate(harmonics, direction) * (4 * kPi / 12));
  }
  return result;
}

glm::vec3 irradiance(const Light& light, const glm::vec3& normal) {
  Harmonics convolved = light.ambient;
  for (size_t k = 0; k < convolved.size(); ++k) convolved[k] *= kCosineLobe[k];
  return evaluate(convolved, normal) + light.sun * std::max(glm::dot(normal, light.to_sun), 0.0F);
}

glm::vec3 mean_irradiance(const Light& light) {
  return kPi * kHarmonicFactors[0] * light.ambient[0] + light.sun / 4.0F;
}

Light scaled(Light light, const glm::vec3& factor) {
  for (glm::vec3& coefficient : light.ambient) coefficient *= factor;
  light.sun *= factor;
  return light;
}

Light blend(const Light& from, const Light& to, float share) {
  const glm::vec3 between = glm::mix(from.to_sun, to.to_sun, share);
  Light light{.sun = glm::mix(from.sun, to.sun, share),
              .to_sun = glm::length(between) > 1e-3F ? glm::normalize(between) : to.to_sun,
              .sun_radius = glm::mix(from.sun_radius, to.sun_radius, share)};
  for (size_t k = 0; k < light.ambient.size(); ++k) light.ambient[k] = glm::mix(from.ambient[k], to.ambient[k], share);
  return light;
}

Light without_negative_irradiance(Light light) {
  constexpr float kMargin = 0.99F;  // covers the gaps between the directions
  light.ambient[0] = glm::max(light.ambient[0], 0.0F);
  const Light ambient{.ambient = light.ambient};
  const glm::vec3 mean = mean_irradiance(ambient);
  glm::vec3 dip(1e-30F);
  for (const glm::vec3& normal : sphere_directions(1024)) dip = glm::max(dip, mean - irradiance(ambient, normal));
  const glm::vec3 kept = glm::min(kMargin * mean, dip) / dip;
  for (size_t k = 1; k < light.ambient.size(); ++k) light.ambient[k] *= kept;
  return light;
}

std::vector<glm::vec3> sphere_directions(uint32_t count) {
  constexpr double kGoldenAngle = 2 * std::numbers::pi * (2 - std::numbers::phi);
  std::vector<glm::vec3> directions;
  for (uint32_t index = 0; index < count; ++index) {
    const double y = 1 - (2.0 * index + 1) / count, ring = std::sqrt(1 - y * y);
    directions.emplace_back(ring * std::cos(kGoldenAngle * index), y, ring * std::sin(kGoldenAngle * index));
  }
  return directions;
}

}  // namespace studio
