// Paints, exports and compares what was read from the device.
#include "apps/viewer/picture.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/half.h"
#include "base/parallel.h"
#include "kit/files/srgb.h"

namespace viewer {
namespace {

constexpr uint32_t kAlpha = 3;
constexpr uint16_t kNotFinite = 256;  // among 8-bit codes

template <typename Sample>
Sample load(const kit::Image& image, size_t index) {
  Sample sample{};
  std::memcpy(&sample, &image.data[index * sizeof(Sample)], sizeof(Sample));
  return sample;
}

size_t pixel_count(const kit::Image& image) { return size_t{image.width} * image.height; }

// Which channel gives each of red, green and blue; none leaves it at 0.
using Swizzle = std::array<std::optional<uint32_t>, 3>;

Swizzle choose_swizzle(const Texels& texels, std::optional<uint32_t> channel) {
  if (texels.channels == 1) return {0, 0, 0};
  if (channel) return {channel, channel, channel};
  return {0, 1, texels.channels > 2 ? std::optional(2U) : std::nullopt};
}

// code_at(sample's index) gives an 8-bit code, or kNotFinite.
template <typename Code>
kit::Image paint_with(const kit::Image& stored, const Swizzle& swizzle, const Code& code_at) {
  constexpr size_t kBand = 262144;
  kit::Image shown = kit::make_image(stored.width, stored.height, 4, kit::SampleType::U8);
  const size_t count = pixel_count(stored);
  tensorpass::parallel_for((count + kBand - 1) / kBand, [&](size_t band) {
    for (size_t pixel = band * kBand; pixel < std::min(count, (band + 1) * kBand); ++pixel) {
      std::array<uint8_t, 4> color{0, 0, 0, 255};
      bool finite = true;
      for (size_t part = 0; part < swizzle.size(); ++part) {
        const uint16_t code = swizzle[part] ? code_at(pixel * stored.channels + *swizzle[part]) : 0;
        finite = finite && code != kNotFinite;
        color[part] = static_cast<uint8_t>(code);
      }
      if (!finite) color = {255, 0, 255, 255};
      std::memcpy(&shown.data[pixel * color.size()], color.data(), color.size());
    }
  });
  return shown;
}

// Where a pixel's centre falls among `from` pixels that cover the same length.
struct Between {
  Between(uint32_t index, uint32_t from, uint32_t to) {
    const double place = std::clamp((index + 0.5) * from / to - 0.5, 0.0, from - 1.0);
    first = static_cast<size_t>(place);
    second = std::min<size_t>(first + 1, from - 1);
    weight = static_cast<float>(place - std::floor(place));
  }

  size_t first, second;
  float weight;  // of the second
};

}  // namespace

float Texels::at(size_t pixel, uint32_t channel) const {
  const size_t index = pixel * stored.channels + channel;
  if (stored.type == kit::SampleType::F32) return load<float>(stored, index);
  if (stored.type == kit::SampleType::F16) return tensorpass::from_half(load<uint16_t>(stored, index));
  return static_cast<float>(load<uint8_t>(stored, index)) / 255;
}

bool Texels::same_as(const Texels& other) const {
  const auto form = [](const Texels& each) {
    return std::tuple(each.name, each.content, each.channels, each.stored.width, each.stored.type,
                      each.stored.data.size());
  };
  return form(*this) == form(other) &&
         std::memcmp(stored.data.data(), other.stored.data.data(), stored.data.size()) == 0;
}

Range natural_range(const Texels& texels, std::optional<uint32_t> channel) {
  if (texels.content == TP_CONTENT_NORMAL) return {-1, 1};
  if (texels.content == TP_CONTENT_COLOR || texels.name == "albedo") return {};
  Range range{INFINITY, -INFINITY};
  const uint32_t first = channel.value_or(0), end = channel ? *channel + 1 : std::min(texels.channels, kAlpha);
  for (size_t pixel = 0; pixel < pixel_count(texels.stored); ++pixel) {
    for (uint32_t part = first; part < end; ++part) {
      const float value = texels.at(pixel, part);
      if (std::isfinite(value)) range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  if (range.low < range.high) return range;
  return range.low == range.high ? Range{std::min(range.low, 0.0F), std::max(range.high, 1.0F)} : Range{};
}

Picture paint(std::shared_ptr<const Texels> texels, std::optional<uint32_t> channel, Range range) {
  static const kit::SrgbTable srgb;
  const bool is_light = texels->content == TP_CONTENT_COLOR && channel != kAlpha;
  const auto code_of = [&](float value) -> uint16_t {
    if (!std::isfinite(value)) return kNotFinite;
    const float share = (value - range.low) / (range.high - range.low);
    return is_light ? srgb(share) : static_cast<uint16_t>(std::lrint(kit::saturate(share) * 255));
  };
  const kit::Image& stored = texels->stored;
  const Swizzle swizzle = choose_swizzle(*texels, channel);
  kit::Image shown;
  if (stored.type == kit::SampleType::F16) {
    std::vector<uint16_t> codes(65536);
    for (size_t half = 0; half < codes.size(); ++half)
      codes[half] = code_of(tensorpass::from_half(static_cast<uint16_t>(half)));
    shown = paint_with(stored, swizzle, [&](size_t index) { return codes[load<uint16_t>(stored, index)]; });
  } else {
    shown = paint_with(stored, swizzle, [&](size_t index) {
      return code_of(texels->at(index / stored.channels, index % stored.channels));
    });
  }
  return {std::move(texels), channel, range, std::move(shown)};
}

kit::Image exported(const Picture& picture) {
  if (picture.is_result()) return picture.shown;
  const kit::Image& stored = picture.texels->stored;
  const Swizzle swizzle = choose_swizzle(*picture.texels, picture.channel);
  std::vector<float> rgb;
  rgb.reserve(pixel_count(stored) * swizzle.size());
  for (size_t pixel = 0; pixel < pixel_count(stored); ++pixel) {
    for (const std::optional<uint32_t> channel : swizzle)
      rgb.push_back(channel ? picture.texels->at(pixel, *channel) : 0);
  }
  return kit::from_floats(stored.width, stored.height, 3, rgb);
}

kit::Image resized(const kit::Image& image, uint32_t width, uint32_t height) {
  if (image.width == width && image.height == height) return image;
  const std::vector<float> from = kit::to_floats(image);
  std::vector<float> to;
  to.reserve(size_t{width} * height * image.channels);
  for (uint32_t y = 0; y < height; ++y) {
    const Between rows(y, image.height, height);
    for (uint32_t x = 0; x < width; ++x) {
      const Between columns(x, image.width, width);
      for (uint32_t channel = 0; channel < image.channels; ++channel) {
        const auto along = [&](size_t row) {
          const float* samples = &from[row * image.width * image.channels + channel];
          return std::lerp(samples[columns.first * image.channels], samples[columns.second * image.channels],
                           columns.weight);
        };
        to.push_back(std::lerp(along(rows.first), along(rows.second), rows.weight));
      }
    }
  }
  return kit::convert(kit::from_floats(width, height, image.channels, to), image.channels, image.type);
}

Figures measure(const Picture& a, const Picture& b) {
  if (a.texels->name != b.texels->name) kit::refuse("A shows {}, and B shows {}", a.texels->name, b.texels->name);
  const uint32_t width = std::max(a.shown.width, b.shown.width), height = std::max(a.shown.height, b.shown.height);
  Figures figures{.resized = a.shown.width != b.shown.width || a.shown.height != b.shown.height};
  figures.comparison = kit::compare(resized(exported(a), width, height), resized(exported(b), width, height),
                                    {.reference_name = kSideNames[kA], .test_name = kSideNames[kB]});
  figures.heat_map = kit::heat_map(std::exchange(figures.comparison.flip_map, {}));
  return figures;
}

}  // namespace viewer
