// Converts images between sample types, and picks the codec for a file.
#include "kit/files/image.h"

#include <Imath/half.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "base/path.h"
#include "kit/files/codecs.h"

namespace kit {
namespace {

// Calls `function` with a value of the C++ type that stores `type`.
template <typename Function>
void with_sample_type(SampleType type, Function function) {
  switch (type) {
    case SampleType::U8: return function(uint8_t{0});
    case SampleType::U16: return function(uint16_t{0});
    case SampleType::F16: return function(Imath::half{0.0F});
    case SampleType::F32: return function(0.0F);
  }
}

template <typename To, typename From>
To convert_sample(From sample) {
  if constexpr (std::is_same_v<To, From>) {
    return sample;
  } else {
    auto value = static_cast<float>(sample);
    if constexpr (std::is_integral_v<From>) value /= std::numeric_limits<From>::max();
    if constexpr (std::is_integral_v<To>) {
      value = (value > 0 ? std::min(value, 1.0F) : 0.0F) * std::numeric_limits<To>::max() + 0.5F;
    }
    return static_cast<To>(value);
  }
}

template <typename To, typename From>
void convert_pixels(const Image& source, Image& target) {
  const auto* from = reinterpret_cast<const From*>(source.data.data());
  auto* to = reinterpret_cast<To*>(target.data.data());
  const uint32_t colors = target.channels < 3 ? 1 : 3;
  const size_t color_step = source.channels < 3 ? 0 : 1;
  const To opaque = convert_sample<To>(1.0F);
  for (size_t left = size_t{source.width} * source.height; left > 0; --left, from += source.channels) {
    for (uint32_t color = 0; color < colors; ++color) *to++ = convert_sample<To>(from[color * color_step]);
    if (target.has_alpha()) *to++ = source.has_alpha() ? convert_sample<To>(from[source.channels - 1]) : opaque;
  }
}

void check_consistent(const Image& image) {
  if (image.data.size() != image.row_bytes() * image.height) {
    throw std::invalid_argument("an image's data does not match its size");
  }
}

std::optional<ImageFormat> format_of_extension(std::string_view path) {
  const std::string extension = lowercase_extension(path);
  if (extension == ".png") return ImageFormat::Png;
  if (extension == ".jpg" || extension == ".jpeg") return ImageFormat::Jpeg;
  if (extension == ".exr") return ImageFormat::Exr;
  if (extension == ".hdr") return ImageFormat::Hdr;
  return std::nullopt;
}

Image decode_by_signature(std::span<const std::byte> bytes, const std::string& layer, ImageUse use) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with("\x76\x2f\x31\x01")) return decode_exr(bytes, layer, use);
  if (!layer.empty()) refuse("':{}' names a layer or a channel, and this is not an OpenEXR file", layer);
  if (text.starts_with("\x89PNG")) return decode_png(bytes);
  if (text.starts_with("\xff\xd8\xff")) return decode_jpeg(bytes);
  if (text.starts_with("#?")) return decode_hdr(bytes);
  if (text.empty()) refuse("the file is empty");
  if (text.starts_with("version https://git-lfs")) {
    refuse("this is a Git LFS pointer, not an image\n  fetch the image with 'git lfs pull'");
  }
  refuse("not a PNG, JPEG, OpenEXR or Radiance image\n  convert it to one of those");
}

}  // namespace

Image make_image(uint32_t width, uint32_t height, uint32_t channels, SampleType type) {
  if (channels < 1 || channels > 4) refuse("an image has 1 to 4 channels, not {}", channels);
  if (uint64_t{width} * height > tensorpass::limits::kImagePixels) {
    refuse("an image of {}x{} is past the limit of {} pixels", width, height, tensorpass::limits::kImagePixels);
  }
  Image image{width, height, channels, type, {}};
  image.data.resize(image.row_bytes() * height);
  return image;
}

Image convert(const Image& image, uint32_t channels, SampleType type) {
  check_consistent(image);
  if (image.channels == channels && image.type == type) return image;
  Image result = make_image(image.width, image.height, channels, type);
  with_sample_type(type, [&](auto to) {
    with_sample_type(image.type, [&](auto from) { convert_pixels<decltype(to), decltype(from)>(image, result); });
  });
  return result;
}

std::vector<float> to_floats(const Image& image) {
  const Image converted = convert(image, image.channels, SampleType::F32);
  const auto* samples = reinterpret_cast<const float*>(converted.data.data());
  return {samples, samples + size_t{image.width} * image.height * image.channels};
}

Image from_floats(uint32_t width, uint32_t height, uint32_t channels, std::span<const float> samples) {
  const std::span<const std::byte> bytes = std::as_bytes(samples);
  Image image{width, height, channels, SampleType::F32, Bytes(bytes.begin(), bytes.end())};
  check_consistent(image);
  return image;
}

LayerPath split_layer(const std::string& text) {
  const auto is_missing = [](const std::string& path) {
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(tensorpass::native_path(path), ignored);
    return !std::filesystem::exists(status);
  };
  if (text.ends_with(':') || !is_missing(text)) return {text, ""};
  for (size_t colon = text.rfind(':'); colon != text.npos && colon > 0; colon = text.rfind(':', colon - 1)) {
    if (!is_missing(text.substr(0, colon))) return {text.substr(0, colon), text.substr(colon + 1)};
  }
  return {text, ""};
}

Image decode_layer(std::span<const std::byte> bytes, const LayerPath& source, ImageUse use) {
  try {
    return decode_by_signature(bytes, source.layer, use);
  } catch (const InputError& error) {
    refuse("{}: {}", source.path, error.what());
  }
}

Image read_layer(const LayerPath& source, ImageUse use) { return decode_layer(read_file(source.path), source, use); }

Image decode_image(std::span<const std::byte> bytes, std::string_view name) {
  return decode_layer(bytes, {std::string(name), ""});
}

Image read_image(const std::string& path) { return read_layer(split_layer(path)); }

bool is_image_path(std::string_view path) { return format_of_extension(path).has_value(); }

ImageFormat image_format(std::string_view path) {
  const std::optional<ImageFormat> format = format_of_extension(path);
  if (!format) refuse("{}: the extension names no image format\n  use .png, .jpg, .jpeg, .exr or .hdr", path);
  return *format;
}

Bytes encode_image(const Image& image, ImageFormat format) {
  if (image.width == 0 || image.height == 0) refuse("an empty image cannot be stored");
  if (format == ImageFormat::Png) {
    return encode_png(convert(image, image.channels, image.type == SampleType::U8 ? SampleType::U8 : SampleType::U16));
  }
  if (format == ImageFormat::Jpeg) return encode_jpeg(convert(image, image.channels < 3 ? 1 : 3, SampleType::U8));
  if (format == ImageFormat::Hdr) return encode_hdr(convert(image, 3, SampleType::F32));
  return encode_exr(convert(image, image.channels, image.type == SampleType::F16 ? SampleType::F16 : SampleType::F32));
}

void write_image(const std::string& path, const Image& image) {
  const ImageFormat format = image_format(path);
  Bytes bytes;
  try {
    bytes = encode_image(image, format);
  } catch (const InputError& error) {
    refuse("{}: {}", path, error.what());
  }
  write_file(path, bytes);
}

}  // namespace kit
