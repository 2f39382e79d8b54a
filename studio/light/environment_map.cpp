// Paints a light into an equirectangular image.
#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include <algorithm>
#include <cmath>

#include "render/environment.h"
#include "studio/light/export.h"

namespace studio {
namespace {

// Coefficients whose positive part projects to `wanted`. Cutting off the negative lobes alone would add light.
Harmonics before_clamping(const Harmonics& wanted) {
  constexpr int kRounds = 24;
  const std::vector<glm::vec3> directions = sphere_directions(512);
  const float solid_angle = 4 * kPi / static_cast<float>(directions.size());
  Harmonics result = wanted;
  for (int round = 0; round < kRounds; ++round) {
    Harmonics next = wanted;
    for (const glm::vec3& direction : directions) {
      add_radiance(next, direction, glm::min(evaluate(result, direction), 0.0F) * solid_angle);
    }
    result = next;
  }
  return result;
}

}  // namespace

kit::Image make_environment_map(const Light& light, uint32_t height) {
  render::Panorama map{2 * height, height};
  const float texel = kPi / static_cast<float>(height);
  const float radius = std::max(light.sun_radius, texel);
  const Harmonics ambient = before_clamping(light.ambient);
  std::vector<float> disc;
  float disc_irradiance = 0;
  for (uint32_t y = 0; y < map.height; ++y) {
    for (uint32_t x = 0; x < map.width; ++x) {
      const glm::vec3 direction = map.direction(x, y);
      map.texels.push_back(glm::max(evaluate(ambient, direction), 0.0F));
      disc.push_back(std::clamp((radius - glm::distance(direction, light.to_sun)) / texel + 0.5F, 0.0F, 1.0F));
      disc_irradiance += disc.back() * glm::dot(direction, light.to_sun) * map.solid_angle(y);
    }
  }
  for (size_t index = 0; index < disc.size(); ++index) map.texels[index] += light.sun * (disc[index] / disc_irradiance);
  return kit::from_floats(map.width, map.height, 3, {&map.texels[0].x, map.texels.size() * 3});
}

}  // namespace studio
