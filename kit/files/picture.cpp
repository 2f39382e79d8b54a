// Converts between an image file's samples and linear floats, through tables where there are few enough values.
#include "kit/files/picture.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "kit/files/srgb.h"

namespace kit {
namespace {

template <typename Sample>
Sample quantize(float value) {
  return static_cast<Sample>(std::lrint(saturate(value) * std::numeric_limits<Sample>::max()));
}

template <typename Sample>
std::vector<float> decode(const Bytes& rgba, tp_content content) {
  constexpr double kPeak = std::numeric_limits<Sample>::max();
  std::vector<float> values;
  for (int code = 0; code <= kPeak; ++code) {
    const double stored = code / kPeak;
    const double data = content == TP_CONTENT_NORMAL ? stored * 2 - 1 : stored;
    values.push_back(static_cast<float>(content == TP_CONTENT_COLOR ? srgb_to_linear(stored) : data));
  }
  std::vector<float> pixels(rgba.size() / sizeof(Sample));
  for (size_t at = 0; at < pixels.size(); at += 4) {
    std::array<Sample, 4> pixel{};
    std::memcpy(pixel.data(), &rgba[at * sizeof(Sample)], sizeof(pixel));
    for (size_t channel = 0; channel < 3; ++channel) pixels[at + channel] = values[pixel[channel]];
    pixels[at + 3] = static_cast<float>(pixel[3] / kPeak);
  }
  return pixels;
}

template <typename Sample, typename Encode>
void encode_with(std::span<const float> pixels, Bytes& rgba, const Encode& encode) {
  for (size_t at = 0; at < pixels.size(); at += 4) {
    const std::array<Sample, 4> pixel{encode(pixels[at]), encode(pixels[at + 1]), encode(pixels[at + 2]),
                                      quantize<Sample>(pixels[at + 3])};
    std::memcpy(&rgba[at * sizeof(Sample)], pixel.data(), sizeof(pixel));
  }
}

template <typename Sample>
void encode(std::span<const float> pixels, Bytes& rgba, tp_content content) {
  if (content == TP_CONTENT_NORMAL) {
    encode_with<Sample>(pixels, rgba, [](float value) { return quantize<Sample>(value / 2 + 0.5F); });
  } else if (content == TP_CONTENT_DATA) {
    encode_with<Sample>(pixels, rgba, [](float value) { return quantize<Sample>(value); });
  } else if constexpr (sizeof(Sample) == 1) {
    static const SrgbTable table;
    encode_with<Sample>(pixels, rgba, table);
  } else {
    encode_with<Sample>(pixels, rgba, [](float value) { return quantize<Sample>(linear_to_srgb(value)); });
  }
}

}  // namespace

std::vector<float> to_pixels(const Image& image, tp_content content) {
  if (image.channels != 4) return to_pixels(convert(image, 4, image.type), content);
  if (is_float(image.type)) return to_floats(image);
  return image.type == SampleType::U8 ? decode<uint8_t>(image.data, content) : decode<uint16_t>(image.data, content);
}

Image to_image(std::span<const float> pixels, uint32_t width, uint32_t height, SampleType type, tp_content content) {
  if (is_float(type)) return convert(from_floats(width, height, 4, pixels), 4, type);
  Image image = make_image(width, height, 4, type);
  (type == SampleType::U8 ? encode<uint8_t> : encode<uint16_t>)(pixels, image.data, content);
  return image;
}

}  // namespace kit
