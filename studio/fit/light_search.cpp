// With the sun's direction fixed, a matte image is linear in the light: ten unknowns for each colour.
#include "studio/fit/light_search.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <array>
#include <utility>

namespace studio {
namespace {

using Vector = Eigen::Matrix<double, 9, 1>;
using Matrix = Eigen::Matrix<double, 9, 9>;

constexpr size_t kMostPixels = 2000;
// As in shaders/priors.comp, but against squared errors.
constexpr std::array kSmoothnesses{4e-4, 4e-3, 4e-2, 0.4};
constexpr std::array<double, 9> kRoughnessOfTerm{1e-4, 1, 1, 1, 3, 3, 3, 3, 3};

struct Pixel {
  const Sample* sample;
  const Target* target;
};

// The fit of one mixture of the colour channels.
class LinearFit {
 public:
  LinearFit(std::span<const Pixel> pixels, const glm::vec3& mixture, float exposure, double smoothness)
      : pixels_(pixels) {
    Matrix normal = Matrix::Zero();
    for (const auto& [sample, target] : pixels) {
      const float trust = target->weight * (1 - 0.95F * glm::dot(mixture, target->clipped));
      const float root = std::sqrt(trust / static_cast<float>(pixels.size()));
      const float gain = gains_.emplace_back(root * exposure * glm::dot(mixture, sample->albedo) / kPi);
      const double value = values_.emplace_back(root * glm::dot(mixture, target->color));
      const Vector row = Eigen::Map<const Eigen::Matrix<float, 9, 1>>(sample->transfer.data()).cast<double>() * gain;
      normal += row.lazyProduct(row.transpose());
      projected_ += row * value;
      error_ += value * value;
    }
    normal.diagonal() += smoothness * Eigen::Map<const Vector>(kRoughnessOfTerm.data());
    solver_.compute(normal);
    sunless_ = solver_.solve(projected_);
    error_ -= sunless_.dot(projected_);
  }

  struct Solution {
    Vector ambient;
    double sun, squared_error;
  };

  // `sunlight` is each pixel's irradiance from a sun of strength 1.
  Solution solve(std::span<const float> sunlight) const {
    std::array<double, 9> shared{};
    double own = 1e-7, towards = 0;
    for (size_t index = 0; index < pixels_.size(); ++index) {
      if (sunlight[index] == 0) continue;
      const double column = gains_[index] * sunlight[index];
      for (size_t k = 0; k < 9; ++k) shared[k] += column * gains_[index] * pixels_[index].sample->transfer[k];
      own += column * column;
      towards += column * values_[index];
    }
    const Vector overlap(shared.data()), replaced = solver_.solve(overlap);
    const double unexplained = std::max(towards - overlap.dot(sunless_), 0.0);
    const double sun = unexplained / (own - overlap.dot(replaced));
    return {sunless_ - sun * replaced, sun, error_ - sun * unexplained};
  }

 private:
  std::span<const Pixel> pixels_;
  std::vector<float> gains_, values_;
  Eigen::LLT<Matrix> solver_;
  Vector projected_ = Vector::Zero(), sunless_;
  double error_ = 0;
};

std::vector<Pixel> choose_pixels(std::span<const Sample> samples, std::span<const Target> targets) {
  std::vector<Pixel> usable, chosen;
  for (size_t index = 0; index < samples.size(); ++index) {
    if (samples[index].depth > 0 && targets[index].weight > 0) usable.push_back({&samples[index], &targets[index]});
  }
  const size_t count = std::min(usable.size(), kMostPixels);
  for (size_t index = 0; index < count; ++index) chosen.push_back(usable[index * usable.size() / count]);
  return chosen;
}

std::vector<float> sunlight_from(size_t direction, std::span<const Pixel> pixels, const Occlusion& occlusion) {
  std::vector<float> sunlight(pixels.size());
  for (size_t index = 0; index < pixels.size(); ++index) {
    const Sample& sample = *pixels[index].sample;
    const float cosine = glm::dot(sample.normal, occlusion.directions[direction]);
    if (cosine > 0 && !occlusion(sample.vertex, direction)) sunlight[index] = cosine;
  }
  return sunlight;
}

float normal_coverage(std::span<const Pixel> pixels) {
  const std::vector<glm::vec3> normals = sphere_directions(64);
  const auto seen = std::ranges::count_if(normals, [&](const glm::vec3& normal) {
    const auto is_near = [&](const Pixel& pixel) { return glm::dot(pixel.sample->normal, normal) > 0.9F; };
    return static_cast<size_t>(std::ranges::count_if(pixels, is_near)) > pixels.size() / 500;
  });
  return static_cast<float>(seen) / static_cast<float>(normals.size());
}

FoundLight search_with(double smoothness, std::span<const Pixel> pixels, const Occlusion& occlusion, float exposure) {
  const LinearFit grey(pixels, glm::vec3(1.0F / 3), exposure, smoothness);
  std::pair<double, size_t> best{HUGE_VAL, 0};
  // Of many directions, every fifth is still evenly spread.
  const size_t stride = occlusion.directions.size() > 1024 ? 5 : 1;
  for (size_t direction = 0; direction < occlusion.directions.size(); direction += stride) {
    best = std::min(best, {grey.solve(sunlight_from(direction, pixels, occlusion)).squared_error, direction});
  }
  FoundLight found{.light = {.to_sun = occlusion.directions[best.second]}};
  const std::vector<float> sunlight = sunlight_from(best.second, pixels, occlusion);
  double squared_error = 0;
  for (int channel = 0; channel < 3; ++channel) {
    const LinearFit::Solution solution = LinearFit(pixels, glm::mat3(1)[channel], exposure, smoothness).solve(sunlight);
    for (int k = 0; k < 9; ++k) found.light.ambient[k][channel] = static_cast<float>(solution.ambient[k]);
    found.light.sun[channel] = static_cast<float>(solution.sun);
    squared_error += solution.squared_error / 3;
  }
  found.error = static_cast<float>(std::sqrt(std::max(squared_error, 0.0)));
  return found;
}

// A weak sun that the ambient term can explain as well is no sun: it has neither shadows nor a terminator to show.
void drop_needless_sun(Light& light, std::span<const Pixel> pixels, const Occlusion& occlusion, float exposure) {
  if (luminance(light.sun) > 0.6F * luminance(mean_irradiance(light))) return;
  const LinearFit supple(pixels, glm::vec3(1.0F / 3), exposure, kSmoothnesses[0] / 100);
  const auto direction =
      static_cast<size_t>(std::ranges::find(occlusion.directions, light.to_sun) - occlusion.directions.begin());
  const double with_sun = supple.solve(sunlight_from(direction, pixels, occlusion)).squared_error;
  if (supple.solve(std::vector<float>(pixels.size())).squared_error > 1.1 * with_sun) return;
  add_radiance(light.ambient, light.to_sun, std::exchange(light.sun, glm::vec3(0)));
}

bool is_possible(const Light& light) {
  return std::ranges::all_of(sphere_directions(32), [&](const glm::vec3& normal) {
    return luminance(irradiance({.ambient = light.ambient}, normal)) >= 0;
  });
}

}  // namespace

FoundLight search_light(std::span<const Sample> samples, std::span<const Target> targets, const Occlusion& occlusion,
                        float exposure) {
  const std::vector<Pixel> pixels = choose_pixels(samples, targets);
  if (pixels.empty()) return {.error = 1};
  // Least squares will explain a wrong albedo with negative light, unless the ambient term is made too stiff for that.
  FoundLight found;
  for (const double smoothness : kSmoothnesses) {
    found = search_with(smoothness, pixels, occlusion, exposure);
    if (is_possible(found.light)) break;
  }
  drop_needless_sun(found.light, pixels, occlusion, exposure);
  return {without_negative_irradiance(found.light), found.error, normal_coverage(pixels)};
}

}  // namespace studio
