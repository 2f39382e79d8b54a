// PSNR, SSIM, the comparison of whole images, and heat maps.
#include "kit/metrics/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kit/files/srgb.h"

namespace kit {
namespace {

template <typename Curve>
RgbPlanes transformed(RgbPlanes image, const Curve& curve) {
  for (Plane& plane : image) plane = make_plane(plane, [&](size_t at) { return curve(plane.values[at]); });
  return image;
}

double plane_ssim(const Plane& x, const Plane& y) {
  constexpr int kRadius = 5;
  constexpr float kC1 = 0.01F * 0.01F, kC2 = 0.03F * 0.03F;
  const std::vector<float> taps = gaussian_taps(1.5, kRadius);
  const auto mean_product = [&](const Plane& a, const Plane& b) {
    return filter(make_plane(a, [&](size_t at) { return a.values[at] * b.values[at]; }), taps, taps);
  };
  const Plane mean_x = filter(x, taps, taps), mean_y = filter(y, taps, taps);
  const Plane xx = mean_product(x, x), yy = mean_product(y, y), xy = mean_product(x, y);
  const Plane similarity = make_plane(x, [&](size_t at) {
    const double a = mean_x.values[at], b = mean_y.values[at];
    const double variances = (xx.values[at] - a * a) + (yy.values[at] - b * b), covariance = xy.values[at] - a * b;
    return static_cast<float>((2 * a * b + kC1) / (a * a + b * b + kC1) * (2 * covariance + kC2) / (variances + kC2));
  });
  return mean(similarity, std::min(x.width, x.height) > 2 * kRadius ? kRadius : 0);
}

// Calls visit(reference value, test value) for each sample.
template <typename Visit>
void for_each_pair(const RgbPlanes& reference, const RgbPlanes& test, const Visit& visit) {
  for (size_t channel = 0; channel < reference.size(); ++channel) {
    const std::vector<float>&first = reference[channel].values, &second = test[channel].values;
    for (size_t at = 0; at < first.size(); ++at) visit(double{first[at]}, double{second[at]});
  }
}

// Linear light if `hdr`, and sRGB codes otherwise.
RgbPlanes comparable(const Image& image, bool hdr, const std::string& name) {
  RgbPlanes planes = to_planes(image);
  for (const Plane& plane : planes) {
    const auto bad = std::ranges::find_if(plane.values, [](float value) { return !std::isfinite(value); });
    if (bad == plane.values.end()) continue;
    const auto at = bad - plane.values.begin();
    refuse("{}: the pixel at ({}, {}) is {}\n  only finite values can be compared", name, at % plane.width,
           at / plane.width, std::isnan(*bad) ? "NaN" : "infinite");
  }
  if (hdr == is_float(image.type)) return planes;
  if (hdr) return transformed(std::move(planes), srgb_to_linear<float>);
  return transformed(std::move(planes), [](float light) { return linear_to_srgb(saturate(light)); });
}

using Rgba8 = std::array<uint8_t, 4>;

// Smith and van der Walt's colour map, from every fifth of its entries.
std::array<Rgba8, 256> magma() {
  constexpr size_t kStep = 5;
  // clang-format off
  constexpr std::array<Rgba8, 52> kStops{{
      {0, 0, 4}, {2, 2, 11}, {5, 4, 22}, {9, 7, 32}, {14, 11, 43}, {20, 14, 54},
      {26, 16, 66}, {33, 17, 78}, {41, 17, 90}, {49, 17, 101}, {57, 15, 110}, {66, 15, 117},
      {74, 16, 121}, {82, 19, 124}, {90, 22, 126}, {98, 25, 128}, {106, 28, 129}, {114, 31, 129},
      {121, 34, 130}, {129, 37, 129}, {137, 40, 129}, {145, 43, 129}, {153, 45, 128}, {161, 48, 126},
      {170, 51, 125}, {178, 53, 123}, {186, 56, 120}, {194, 59, 117}, {202, 62, 114}, {210, 66, 111},
      {217, 70, 107}, {224, 76, 103}, {231, 82, 99}, {236, 88, 96}, {241, 96, 93}, {244, 105, 92},
      {247, 114, 92}, {249, 123, 93}, {251, 133, 96}, {252, 142, 100}, {253, 152, 105}, {254, 161, 110},
      {254, 170, 116}, {254, 180, 123}, {254, 189, 130}, {254, 198, 138}, {254, 207, 146}, {254, 216, 154},
      {253, 226, 163}, {253, 235, 172}, {252, 244, 182}, {252, 253, 191},
  }};
  // clang-format on
  std::array<Rgba8, 256> colors{};
  for (size_t index = 0; index < colors.size(); ++index) {
    const Rgba8 &low = kStops[index / kStep], &high = kStops[(index + kStep - 1) / kStep];
    const auto mix = [&, part = index % kStep](size_t channel) {
      return static_cast<uint8_t>((low[channel] * (kStep - part) + high[channel] * part + kStep / 2) / kStep);
    };
    colors[index] = {mix(0), mix(1), mix(2), 255};
  }
  return colors;
}

}  // namespace

RgbPlanes to_planes(const Image& image) {
  const std::vector<float> samples = to_floats(image);
  const Plane like(image.width, image.height);
  const auto channel = [&](size_t index) {
    const size_t offset = image.channels < 3 ? 0 : index;
    return make_plane(like, [&](size_t at) { return samples[at * image.channels + offset]; });
  };
  return {channel(0), channel(1), channel(2)};
}

double psnr(const RgbPlanes& reference, const RgbPlanes& test, double peak) {
  double sum = 0;
  for_each_pair(reference, test, [&](double a, double b) { sum += (a - b) * (a - b); });
  if (sum == 0) return INFINITY;
  return 10 * std::log10(peak * peak * 3 * static_cast<double>(reference[0].values.size()) / sum);
}

double ssim(const RgbPlanes& reference, const RgbPlanes& test, double peak) {
  constexpr double kLargest = 1e18;  // whose square is a float
  const auto scaled = [&](const Plane& plane) {
    return make_plane(
        plane, [&](size_t at) { return static_cast<float>(std::clamp(plane.values[at] / peak, -kLargest, kLargest)); });
  };
  double sum = 0;
  for (size_t channel = 0; channel < 3; ++channel) sum += plane_ssim(scaled(reference[channel]), scaled(test[channel]));
  return sum / 3;
}

Comparison compare(const Image& reference, const Image& test, const CompareOptions& options) {
  if (reference.width != test.width || reference.height != test.height) {
    refuse("{} is {}x{}, and {} is {}x{}\n  only images of one size can be compared", options.reference_name,
           reference.width, reference.height, options.test_name, test.width, test.height);
  }
  const bool floats = is_float(reference.type) && is_float(test.type);
  Comparison result{.hdr = options.range == DynamicRange::Automatic ? floats : options.range == DynamicRange::High};
  RgbPlanes first = comparable(reference, result.hdr, options.reference_name);
  RgbPlanes second = comparable(test, result.hdr, options.test_name);
  for_each_pair(first, second, [&](double a, double b) {
    result.peak = std::max(result.peak, std::abs(a));
    result.largest_error = std::max(result.largest_error, std::abs(a - b));
  });
  result.psnr_db = psnr(first, second, result.peak);
  result.ssim = ssim(first, second, result.peak);
  result.flip_map = result.hdr
                        ? hdr_flip(first, second, options.pixels_per_degree)
                        : ldr_flip(transformed(std::move(first), srgb_to_linear<float>),
                                   transformed(std::move(second), srgb_to_linear<float>), options.pixels_per_degree);
  result.flip = mean(result.flip_map);
  return result;
}

std::string summarize(const Comparison& comparison, std::string_view separator) {
  return fmt::format("PSNR {1:.2f} dB{0}SSIM {2:.4f}{0}{3} {4:.4f}", separator, comparison.psnr_db, comparison.ssim,
                     comparison.hdr ? "HDR-FLIP" : "FLIP", comparison.flip);
}

Image heat_map(const Plane& errors) {
  const std::array<Rgba8, 256> colors = magma();
  Image image = make_image(errors.width, errors.height, 4, SampleType::U8);
  for (size_t at = 0; at < errors.values.size(); ++at) {
    const float error = errors.values[at] < 1 ? std::max(errors.values[at], 0.0F) : 1;
    std::memcpy(&image.data[at * sizeof(Rgba8)], &colors[std::lrint(error * 255)], sizeof(Rgba8));
  }
  return image;
}

}  // namespace kit
