// Reads, resamples and filters panoramas, and takes the sun out of them.
#include "render/environment.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kit/files/srgb.h"

namespace render {
namespace {

using glm::vec3;

constexpr float kHalfTurn = std::numbers::pi_v<float>;
constexpr uint32_t kWidestPanorama = 4096;

Panorama blank(uint32_t width, uint32_t height) {
  return {width, height, std::vector<vec3>(size_t{width} * height, vec3(0))};
}

float polar_angle(uint32_t row, uint32_t height) {
  return (static_cast<float>(row) + 0.5F) / static_cast<float>(height) * kHalfTurn;
}

struct Tap {
  uint32_t index;
  float weight;
};

// The source texels that make up one target texel, along the rows or else the columns.
std::vector<Tap> resampling_taps(uint32_t target, uint32_t target_count, uint32_t source_count, bool rows) {
  const double ratio = static_cast<double>(source_count) / target_count;
  if (ratio < 1) {
    const double place = (target + 0.5) * ratio - 0.5;
    const auto index = [&](double at) {
      return static_cast<uint32_t>(rows ? std::clamp(at, 0.0, source_count - 1.0)
                                        : std::fmod(at + source_count, source_count));
    };
    const auto share = static_cast<float>(place - std::floor(place));
    return {{index(std::floor(place)), 1 - share}, {index(std::floor(place) + 1), share}};
  }
  const auto area = [&](double at) { return rows ? -std::cos(at / source_count * std::numbers::pi) : at; };
  const double from = target * ratio;
  const double to = std::min<double>(from + ratio, source_count);
  std::vector<Tap> taps;
  for (auto index = static_cast<uint32_t>(from); index < to; ++index) {
    const double covered = area(std::min<double>(index + 1, to)) - area(std::max<double>(index, from));
    taps.push_back({index, static_cast<float>(covered / (area(to) - area(from)))});
  }
  return taps;
}

// Adds a row of `source`, turned by `shift` texels, to a row of `target`.
void add_turned(vec3* target, const vec3* source, uint32_t width, uint32_t shift, float weight) {
  for (uint32_t x = 0; x + shift < width; ++x) target[x] += source[x + shift] * weight;
  for (uint32_t x = width - shift; x < width; ++x) target[x] += source[x + shift - width] * weight;
}

// Calls visit(texel, direction, solid angle, angle from the axis) for the texels within `reach` of the axis.
template <typename Visit>
void for_cone(Panorama& panorama, const vec3& axis, float reach, const Visit& visit) {
  for (uint32_t y = 0; y < panorama.height; ++y) {
    if (std::abs(polar_angle(y, panorama.height) - std::acos(axis.y)) > reach) continue;
    for (uint32_t x = 0; x < panorama.width; ++x) {
      const vec3 direction = panorama.direction(x, y);
      const float angle = 2 * std::asin(std::min(glm::distance(direction, axis) / 2, 1.0F));
      if (angle <= reach) visit(panorama.at(x, y), direction, panorama.solid_angle(y), angle);
    }
  }
}

double total_light(const Panorama& panorama) {
  double sum = 0;
  for (uint32_t y = 0; y < panorama.height; ++y) {
    double row = 0;
    for (uint32_t x = 0; x < panorama.width; ++x) row += luminance(panorama.at(x, y));
    sum += row * panorama.solid_angle(y);
  }
  return sum;
}

// The sun is what stands far above the sky round the brightest texel, if that is compact and gives a fair share of the
// light. Cutting it down to a level, and not to nothing, leaves no hole.
std::optional<Sun> extract_sun(Panorama& sky) {
  constexpr float kLevelOverMean = 10;
  constexpr float kLeastShare = 0.03F;
  constexpr float kLeastRadius = 0.0047F;  // the real sun's
  const auto brightest =
      static_cast<uint32_t>(std::ranges::max_element(sky.texels, {}, luminance) - sky.texels.begin());
  const vec3 axis = sky.direction(brightest % sky.width, brightest / sky.width);
  const float reach = std::max(0.09F, 1.5F * kHalfTurn / static_cast<float>(sky.height));
  if (reach > 0.35F) return std::nullopt;

  const double total = total_light(sky);
  double outside = total;
  for_cone(sky, axis, reach,
           [&](const vec3& texel, const vec3&, float area, float) { outside -= luminance(texel) * area; });
  const auto level = static_cast<float>(kLevelOverMean * std::max(outside, 0.0) / (4 * std::numbers::pi));
  std::array<float, 2> excess{};  // within reach, and in the ring beyond
  for_cone(sky, axis, 2 * reach, [&](const vec3& texel, const vec3&, float area, float angle) {
    excess[angle <= reach ? 0 : 1] += std::max(luminance(texel) - level, 0.0F) * area;
  });
  if (excess[0] <= kLeastShare * total || excess[0] < 4 * excess[1]) return std::nullopt;

  Sun sun;
  glm::dvec3 mean_direction(0);
  double weights = 0;
  for_cone(sky, axis, reach, [&](vec3& texel, const vec3& direction, float area, float) {
    if (luminance(texel) <= level) return;
    const vec3 kept = texel * (level / luminance(texel));
    const vec3 taken = (texel - kept) * area;
    sun.irradiance += taken;
    mean_direction += glm::dvec3(direction) * double{luminance(taken)};
    weights += luminance(taken);
    texel = kept;
  });
  sun.direction = glm::normalize(mean_direction);
  // Over an even disc of radius r, the mean direction is 1 - r^2 / 4 long.
  const double shortfall = std::max(1 - glm::length(mean_direction) / weights, 0.0);
  sun.angular_radius = std::max(static_cast<float>(2 * std::sqrt(shortfall)), kLeastRadius);
  return sun;
}

}  // namespace

vec3 Panorama::direction(uint32_t x, uint32_t y) const {
  const float polar = polar_angle(y, height);
  const float azimuth = 2 * polar_angle(x, width) - kHalfTurn;
  return {std::sin(polar) * std::cos(azimuth), std::cos(polar), std::sin(polar) * std::sin(azimuth)};
}

float Panorama::solid_angle(uint32_t y) const {
  return 4 * kHalfTurn / static_cast<float>(width) * std::sin(polar_angle(y, height)) *
         std::sin(polar_angle(0, height));
}

Panorama resample(const Panorama& panorama, uint32_t width, uint32_t height) {
  if (panorama.width == width && panorama.height == height) return panorama;
  std::vector<std::vector<Tap>> columns;
  for (uint32_t x = 0; x < width; ++x) columns.push_back(resampling_taps(x, width, panorama.width, false));
  Panorama result = blank(width, height);
  std::vector<vec3> row;
  for (uint32_t y = 0; y < height; ++y) {
    row.assign(panorama.width, vec3(0));
    for (const Tap& tap : resampling_taps(y, height, panorama.height, true)) {
      add_turned(row.data(), &panorama.at(0, tap.index), panorama.width, 0, tap.weight);
    }
    for (uint32_t x = 0; x < width; ++x) {
      for (const Tap& tap : columns[x]) result.at(x, y) += row[tap.index] * tap.weight;
    }
  }
  return result;
}

// Every texel within the lobe is summed, so a bright spot leaves no sampling noise. The lobe's weights depend only on
// the two rows and on the distance along them.
Panorama prefilter(const Panorama& panorama, float roughness) {
  const float alpha = roughness * roughness;
  const float least_cosine = std::cos(std::min(14 * alpha, kHalfTurn / 2));
  Panorama result = blank(panorama.width, panorama.height);
  std::vector<float> turn_cosines;
  for (uint32_t shift = 0; shift < panorama.width; ++shift) {
    turn_cosines.push_back(std::cos(2 * kHalfTurn * static_cast<float>(shift) / static_cast<float>(panorama.width)));
  }
  for (uint32_t y = 0; y < panorama.height; ++y) {
    float total = 0;
    for (uint32_t row = 0; row < panorama.height; ++row) {
      const float own = polar_angle(y, panorama.height);
      const float other = polar_angle(row, panorama.height);
      const float along = std::cos(own) * std::cos(other);
      const float across = std::sin(own) * std::sin(other);
      const float area = panorama.solid_angle(row);
      for (uint32_t shift = 0; shift < panorama.width; ++shift) {
        const float cosine = along + across * turn_cosines[shift];
        if (cosine <= least_cosine) continue;
        const float spread = (1 - cosine) + (1 + cosine) * alpha * alpha;  // GGX at half the angle
        const float weight = cosine * area / (spread * spread);
        add_turned(&result.at(0, y), &panorama.at(0, row), panorama.width, shift, weight);
        total += weight;
      }
    }
    for (uint32_t x = 0; x < panorama.width; ++x) result.at(x, y) /= total;
  }
  return result;
}

Environment make_environment(Panorama panorama) {
  for (vec3& texel : panorama.texels) {
    for (int i = 0; i < 3; ++i) texel[i] = texel[i] > 0 ? std::min(texel[i], std::isinf(texel[i]) ? 65504 : 1e12F) : 0;
  }
  Environment environment{.sky = resample(panorama, std::min(panorama.width, kWidestPanorama),
                                          std::min(panorama.height, kWidestPanorama / 2))};
  Panorama whole = environment.sky;
  if (const std::optional<Sun> sun = extract_sun(environment.sky)) {
    environment.sun = *sun;
    environment.backdrop = std::move(whole);
  }
  return environment;
}

Environment load_environment(const std::string& path) {
  const kit::Image image = kit::read_image(path);
  const std::vector<float> rgb = kit::to_floats(kit::convert(image, 3, image.type));
  Panorama panorama = blank(image.width, image.height);
  for (size_t i = 0; i < rgb.size(); ++i) {
    panorama.texels[i / 3][static_cast<int>(i % 3)] = kit::is_float(image.type) ? rgb[i] : kit::srgb_to_linear(rgb[i]);
  }
  return make_environment(std::move(panorama));
}

Environment make_environment(const Lighting& lighting) {
  Environment environment{.sky = blank(1, 128), .sun = {glm::normalize(lighting.to_sun), lighting.sun}};
  for (uint32_t y = 0; y < environment.sky.height; ++y) {
    const float up = environment.sky.direction(0, y).y;
    const vec3 above = glm::mix(lighting.zenith, lighting.horizon, std::pow(1 - std::abs(up), 3.0F));
    environment.sky.at(0, y) = glm::mix(lighting.ground, above, glm::smoothstep(-0.3F, 0.02F, up));
  }
  environment.sky = resample(environment.sky, 64, environment.sky.height);
  return environment;
}

}  // namespace render
