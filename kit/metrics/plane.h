// One channel of an image as floats, and the separable filters that the metrics are made of.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace kit {

struct Plane {
  Plane() = default;
  Plane(uint32_t columns, uint32_t rows) : width(columns), height(rows), values(size_t{columns} * rows) {}

  uint32_t width = 0, height = 0;
  std::vector<float> values;  // rows from the top down
};

using RgbPlanes = std::array<Plane, 3>;

// Calls job(first, end), on several threads, for ranges of whole rows that together cover the plane's values.
void for_each_band(const Plane& plane, const std::function<void(size_t first, size_t end)>& job);

// A plane of the same size as `like`, whose value at each index is value_at(index).
template <typename Function>
Plane make_plane(const Plane& like, const Function& value_at) {
  Plane plane(like.width, like.height);
  for_each_band(plane, [&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) plane.values[at] = value_at(at);
  });
  return plane;
}

// 2 * radius + 1 taps that sum to 1.
std::vector<float> gaussian_taps(double sigma, int radius);

// Each list of taps is centred on the pixel. The border's values continue outwards.
Plane filter(const Plane& plane, std::span<const float> across, std::span<const float> down);

// Of the values that are at least `margin` pixels from the border.
double mean(const Plane& plane, uint32_t margin = 0);

}  // namespace kit
