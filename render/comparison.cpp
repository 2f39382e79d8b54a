// Before-and-after pictures.
#include "render/comparison.h"

#include <algorithm>
#include <cmath>

#include "render/lettering.h"

namespace render {
namespace {

float catmull_rom(float distance) {
  const float d = std::abs(distance);
  return d < 1 ? (1.5F * d - 2.5F) * d * d + 1 : ((2.5F - 0.5F * d) * d - 4) * d + 2;
}

// Resizes the rows and makes them columns, so that two calls resize an image.
std::vector<float> resize_and_transpose(const std::vector<float>& samples, size_t width, size_t channels,
                                        size_t new_width) {
  const size_t height = samples.size() / width / channels;
  std::vector<float> result(new_width * height * channels);
  for (size_t x = 0; x < new_width; ++x) {
    const float center =
        (static_cast<float>(x) + 0.5F) * static_cast<float>(width) / static_cast<float>(new_width) - 0.5F;
    for (int tap = -1; tap <= 2; ++tap) {
      const float place = std::floor(center) + static_cast<float>(tap);
      const float weight = catmull_rom(center - place);
      const auto source = static_cast<size_t>(std::clamp(place, 0.0F, static_cast<float>(width - 1)));
      for (size_t y = 0; y < height; ++y) {
        for (size_t c = 0; c < channels; ++c) {
          result[(x * height + y) * channels + c] += weight * samples[(y * width + source) * channels + c];
        }
      }
    }
  }
  return result;
}

constexpr uint32_t kLabelMargin = 3;  // in dots of the lettering

}  // namespace

kit::Image resize_bicubic(const kit::Image& image, uint32_t width, uint32_t height) {
  const std::vector<float> columns = resize_and_transpose(kit::to_floats(image), image.width, image.channels, width);
  return kit::from_floats(width, height, image.channels,
                          resize_and_transpose(columns, image.height, image.channels, height));
}

kit::Image compare_side_by_side(const kit::Image& before, const kit::Image& after) {
  constexpr float kBackground = 0.1F;
  const uint32_t dot = after.width / 400 + 1;
  const uint32_t gap = 2 * dot;
  const uint32_t header = (kLetterHeight + 2 * kLabelMargin) * dot;
  const uint32_t width = 2 * after.width + gap;
  std::vector<float> samples(size_t{width} * (header + after.height) * 3, kBackground);

  const auto place = [&](const kit::Image& image, std::string_view label, size_t left) {
    const auto pixel = [&](size_t x, size_t y) { return &samples[(y * width + left + x) * 3]; };
    const std::vector<float> rgb = kit::to_floats(kit::convert(image, 3, kit::SampleType::F32));
    for (size_t y = 0; y < image.height; ++y)
      std::copy_n(&rgb[y * image.width * 3], image.width * 3, pixel(0, header + y));
    for (const auto& [x, y] : letter_dots(label)) {
      if ((x + kLabelMargin + 1) * dot > image.width) continue;
      for (size_t row = 0; row < dot; ++row) {
        std::fill_n(pixel((x + kLabelMargin) * dot, (y + kLabelMargin) * dot + row), 3 * dot, 1.0F);
      }
    }
  };
  place(resize_bicubic(before, after.width, after.height), "before", 0);
  place(after, "after", after.width + gap);
  return kit::convert(kit::from_floats(width, header + after.height, 3, samples), 3, after.type);
}

}  // namespace render
