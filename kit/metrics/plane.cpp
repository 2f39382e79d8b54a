// Filters and averages planes.
#include "kit/metrics/plane.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"

namespace kit {
namespace {

constexpr size_t kBandPixels = 65536;  // enough to be worth a thread

void add_scaled(const float* from, float weight, float* to, size_t count) {
  for (size_t at = 0; at < count; ++at) to[at] += weight * from[at];
}

}  // namespace

void for_each_band(const Plane& plane, const std::function<void(size_t, size_t)>& job) {
  if (plane.values.empty()) return;
  const size_t size = plane.values.size(), band = (kBandPixels / plane.width + 1) * plane.width;
  tensorpass::parallel_for((size + band - 1) / band,
                           [&](size_t index) { job(index * band, std::min(size, (index + 1) * band)); });
}

std::vector<float> gaussian_taps(double sigma, int radius) {
  std::vector<float> taps;
  for (int x = -radius; x <= radius; ++x) taps.push_back(static_cast<float>(std::exp(-x * x / (2 * sigma * sigma))));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (float& tap : taps) tap = static_cast<float>(tap / sum);
  return taps;
}

Plane filter(const Plane& plane, std::span<const float> across, std::span<const float> down) {
  Plane result(plane.width, plane.height);
  const size_t width = plane.width, reach_across = across.size() / 2, reach_down = down.size() / 2;
  for_each_band(plane, [&](size_t first, size_t end) {
    std::vector<float> padded(width + 2 * reach_across);
    float* const row = &padded[reach_across];
    for (size_t y = first / width; y < end / width; ++y) {
      std::ranges::fill(padded, 0.0F);
      for (size_t tap = 0; tap < down.size(); ++tap) {
        const size_t source = std::clamp(y + tap, reach_down, reach_down + plane.height - 1) - reach_down;
        add_scaled(&plane.values[source * width], down[tap], row, width);
      }
      std::fill_n(padded.data(), reach_across, row[0]);
      std::fill_n(row + width, reach_across, row[width - 1]);
      for (size_t tap = 0; tap < across.size(); ++tap) {
        add_scaled(&padded[tap], across[tap], &result.values[y * width], width);
      }
    }
  });
  return result;
}

double mean(const Plane& plane, uint32_t margin) {
  const size_t width = plane.width - 2 * margin, height = plane.height - 2 * margin;
  double sum = 0;
  for (size_t y = margin; y < margin + height; ++y) {
    const float* row = &plane.values[y * plane.width + margin];
    sum = std::accumulate(row, row + width, sum);
  }
  return sum / static_cast<double>(width * height);
}

}  // namespace kit
