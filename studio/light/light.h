// A sun and nine spherical harmonics of ambient radiance, in linear Rec. 709 and on glTF's axes.
#pragma once

#include <glm/mat3x3.hpp>
#include <glm/vec3.hpp>

#include <array>
#include <cstdint>
#include <numbers>
#include <vector>

#include "render/environment.h"

namespace studio {

constexpr float kPi = std::numbers::pi_v<float>;

// The basis is these factors times 1, y, z, x, xy, yz, 3z^2 - 1, xz and x^2 - y^2, which is orthonormal.
constexpr std::array<float, 9> kHarmonicFactors{0.28209479F, 0.48860251F, 0.48860251F, 0.48860251F, 1.09254843F,
                                                1.09254843F, 0.31539157F, 1.09254843F, 0.54627422F};
// From a coefficient of radiance to that of irradiance.
constexpr std::array<float, 9> kCosineLobe{kPi,     2 * kPi / 3, 2 * kPi / 3, 2 * kPi / 3, kPi / 4,
                                           kPi / 4, kPi / 4,     kPi / 4,     kPi / 4};
constexpr float kSunRadius = 0.00465F;  // of the real one, in radians

using Harmonics = std::array<glm::vec3, 9>;

struct Light {
  Harmonics ambient{};
  glm::vec3 sun{0};  // the irradiance of a surface that faces it
  glm::vec3 to_sun{0, 1, 0};
  float sun_radius = kSunRadius;  // radians; it softens shadows and does nothing else
};

glm::vec3 evaluate(const Harmonics& harmonics, const glm::vec3& direction);
// Adds light from one direction: its radiance times its solid angle.
void add_radiance(Harmonics& harmonics, const glm::vec3& direction, const glm::vec3& amount);
// The coefficients on other axes. The matrix is orthogonal, and may mirror.
Harmonics transformed(const Harmonics& harmonics, const glm::mat3& new_from_old);

// With nothing in the way.
glm::vec3 irradiance(const Light& light, const glm::vec3& normal);
// Over all normals.
glm::vec3 mean_irradiance(const Light& light);

Light scaled(Light light, const glm::vec3& factor);
// `share` of the way from one to the other.
Light blend(const Light& from, const Light& to, float share);
// Flattens the ambient term just enough that its irradiance is nowhere negative. Its mean stays, unless negative.
Light without_negative_irradiance(Light light);

// Evenly spread, by falling y.
std::vector<glm::vec3> sphere_directions(uint32_t count);

using render::luminance;

}  // namespace studio
