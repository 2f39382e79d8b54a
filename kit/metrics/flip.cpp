// FLIP's colour and feature pipelines, and its choice of exposures.
#include "kit/metrics/flip.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kit/files/srgb.h"

namespace kit {
namespace {

using Color = std::array<float, 3>;
using Matrix = std::array<Color, 3>;
using Taps = std::vector<float>;

// XYZ is relative to the white point throughout, so that white is (1, 1, 1).
constexpr Matrix kXyzFromRgb{
    {{0.4338954F, 0.3762424F, 0.1898622F}, {0.2126368F, 0.7151830F, 0.0721802F}, {0.0177524F, 0.1094656F, 0.8727819F}}};
constexpr Matrix kRgbFromXyz{{{3.0803420F, -1.5373990F, -0.5429430F},
                              {-0.9211784F, 1.8759300F, 0.0452484F},
                              {0.0528813F, -0.2040112F, 1.1511299F}}};

float dot(const Color& a, const Color& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
Color operator*(const Matrix& m, const Color& c) { return {dot(m[0], c), dot(m[1], c), dot(m[2], c)}; }
Color pixel(const RgbPlanes& image, size_t at) {
  return {image[0].values[at], image[1].values[at], image[2].values[at]};
}

template <typename Curve>
Color each(const Color& color, const Curve& curve) {
  return {curve(color[0]), curve(color[1]), curve(color[2])};
}

// Luminance, red-green and blue-yellow. The paper's YCxCz scales each of these, which no filter notices.
template <typename Curve>
RgbPlanes to_opponent(const RgbPlanes& rgb, const Curve& tone_curve) {
  RgbPlanes opponent;
  opponent.fill(Plane(rgb[0].width, rgb[0].height));
  for_each_band(rgb[0], [&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) {
      const auto [x, y, z] = kXyzFromRgb * each(pixel(rgb, at), tone_curve);
      opponent[0].values[at] = y;
      opponent[1].values[at] = x - y;
      opponent[2].values[at] = y - z;
    }
  });
  return opponent;
}

// Takes out the detail that the eye's contrast sensitivity misses. Each channel's filter is a sum of terms
// a sqrt(pi / b) exp(-pi^2 r^2 / b), with r in degrees.
RgbPlanes as_seen(const RgbPlanes& opponent, double pixels_per_degree) {
  const auto sigma = [&](double b) { return std::sqrt(b / 2) / std::numbers::pi * pixels_per_degree; };
  const int radius = static_cast<int>(std::ceil(3 * sigma(0.04)));
  const auto blur = [&](const Plane& plane, double b) {
    const Taps taps = gaussian_taps(sigma(b), radius);
    return filter(plane, taps, taps);
  };
  const auto mass = [&](double a, double b) {  // the sum of a term's taps, whose middle one is known
    const double middle = gaussian_taps(sigma(b), radius)[radius];
    return a / std::sqrt(b) / (middle * middle);
  };
  const Plane wide = blur(opponent[2], 0.04), narrow = blur(opponent[2], 0.025);
  const auto share = static_cast<float>(mass(34.1, 0.04) / (mass(34.1, 0.04) + mass(13.5, 0.025)));
  const auto blue_yellow = [&](size_t at) { return share * wide.values[at] + (1 - share) * narrow.values[at]; };
  return {blur(opponent[0], 0.0047), blur(opponent[1], 0.0053), make_plane(wide, blue_yellow)};
}

Color to_rgb(const Color& opponent) {
  const auto [y, red_green, blue_yellow] = opponent;
  return each(kRgbFromXyz * Color{y + red_green, y, y - blue_yellow}, saturate);
}

// CIELAB, with chroma fading in the dark as Hunt found.
Color to_hunt_lab(const Color& rgb) {
  constexpr float kKnee = 6.0F / 29;
  const auto [x, y, z] = each(kXyzFromRgb * rgb, [](float t) {
    return t > kKnee * kKnee * kKnee ? std::cbrt(t) : t / (3 * kKnee * kKnee) + 4.0F / 29;
  });
  const float lightness = 116 * y - 16;
  return {lightness, lightness * 5 * (x - y), lightness * 2 * (y - z)};
}

// The HyAB distance, compressed.
float color_distance(const Color& first_rgb, const Color& second_rgb) {
  const Color first = to_hunt_lab(first_rgb), second = to_hunt_lab(second_rgb);
  const float a = first[1] - second[1], b = first[2] - second[2];
  return std::pow(std::abs(first[0] - second[0]) + std::sqrt(a * a + b * b), 0.7F);
}

// Large distances look alike, so the lowest 40% of them get 95% of the range.
Plane color_error(const RgbPlanes& reference, const RgbPlanes& test) {
  const float largest = color_distance({0, 1, 0}, {0, 0, 1});
  return make_plane(reference[0], [&](size_t at) {
    const float distance = color_distance(to_rgb(pixel(reference, at)), to_rgb(pixel(test, at))) / largest;
    return distance < 0.4F ? distance * (0.95F / 0.4F) : 0.95F + (distance - 0.4F) * (0.05F / 0.6F);
  });
}

// Makes the positive taps sum to 1, and the negative ones to -1.
void balance(Taps& taps) {
  float positive = 0, negative = 0;
  for (const float tap : taps) (tap > 0 ? positive : negative) += std::abs(tap);
  for (float& tap : taps) tap /= tap > 0 ? positive : negative;
}

// The strengths of edges and of points: the magnitudes of a Gaussian's first and second derivatives.
std::array<Plane, 2> find_features(const Plane& luminance, double pixels_per_degree) {
  constexpr double kEdgeWidthDegrees = 0.082;
  const double sigma = kEdgeWidthDegrees / 2 * pixels_per_degree;
  const int radius = static_cast<int>(std::ceil(3 * sigma));
  const Taps smooth = gaussian_taps(sigma, radius);
  Taps edge = smooth, point = smooth;
  for (int x = -radius; x <= radius; ++x) {
    edge[x + radius] *= static_cast<float>(x);
    point[x + radius] *= static_cast<float>(x * x / (sigma * sigma) - 1);
  }
  const auto strength = [&](Taps& taps) {
    balance(taps);
    const Plane x = filter(luminance, taps, smooth), y = filter(luminance, smooth, taps);
    return make_plane(x,
                      [&](size_t at) { return std::sqrt(x.values[at] * x.values[at] + y.values[at] * y.values[at]); });
  };
  return {strength(edge), strength(point)};
}

Plane flip(const RgbPlanes& reference, const RgbPlanes& test, double pixels_per_degree) {
  const Plane color = color_error(as_seen(reference, pixels_per_degree), as_seen(test, pixels_per_degree));
  const auto before = find_features(reference[0], pixels_per_degree), after = find_features(test[0], pixels_per_degree);
  return make_plane(color, [&](size_t at) {
    const float change = std::max(std::abs(before[0].values[at] - after[0].values[at]),
                                  std::abs(before[1].values[at] - after[1].values[at]));
    return std::pow(color.values[at], 1 - std::sqrt(change / std::numbers::sqrt2_v<float>));
  });
}

// Narkowicz's fit of the ACES curve.
float aces(float light) {
  const float x = 0.6F * std::clamp(light, 0.0F, 100.0F);
  return saturate(x * (2.51F * x + 0.03F) / (x * (2.43F * x + 0.59F) + 0.14F));
}

// Factors about a stop apart: the first shows the brightest pixel at 0.85, and the last shows the median one so.
std::vector<float> choose_exposures(const RgbPlanes& reference) {
  constexpr double kBright = 2.1188723;  // where aces() is 0.85
  std::vector<float> luminances = make_plane(reference[0], [&](size_t at) {
                                    const float luminance = dot(kXyzFromRgb[1], pixel(reference, at));
                                    return std::max(luminance, std::numeric_limits<float>::epsilon());
                                  }).values;
  const auto median = luminances.begin() + static_cast<ptrdiff_t>(luminances.size() / 2);
  std::ranges::nth_element(luminances, median);
  const double start = std::log2(kBright / std::ranges::max(luminances)), stop = std::log2(kBright / *median);
  const int count = std::max(2, static_cast<int>(std::ceil(stop - start)));
  std::vector<float> factors;
  for (int step = 0; step < count; ++step) {
    factors.push_back(static_cast<float>(std::exp2(start + (stop - start) * step / (count - 1))));
  }
  return factors;
}

}  // namespace

Plane ldr_flip(const RgbPlanes& reference, const RgbPlanes& test, double pixels_per_degree) {
  return flip(to_opponent(reference, saturate), to_opponent(test, saturate), pixels_per_degree);
}

Plane hdr_flip(const RgbPlanes& reference, const RgbPlanes& test, double pixels_per_degree) {
  Plane worst(reference[0].width, reference[0].height);
  for (const float exposure : choose_exposures(reference)) {
    const auto curve = [exposure](float light) { return aces(light * exposure); };
    const Plane error = flip(to_opponent(reference, curve), to_opponent(test, curve), pixels_per_degree);
    worst = make_plane(worst, [&](size_t at) { return std::max(worst.values[at], error.values[at]); });
  }
  return worst;
}

}  // namespace kit
