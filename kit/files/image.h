// Images in host memory, and their files: PNG, JPEG, OpenEXR and Radiance.
#pragma once

#include <cstdint>

#include "kit/files/file.h"

namespace kit {

// Integer samples stand for 0 to 1.
enum class SampleType : uint8_t { U8, U16, F16, F32 };

constexpr size_t byte_size(SampleType type) { return type == SampleType::U8 ? 1 : type == SampleType::F32 ? 4 : 2; }
constexpr bool is_float(SampleType type) { return type == SampleType::F16 || type == SampleType::F32; }

// Tightly packed rows from the top down, with interleaved channels in the host's byte order. Values are the file's own:
// nothing here applies a transfer curve, a colour profile or premultiplication.
struct Image {
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t channels = 0;  // 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA
  SampleType type = SampleType::U8;
  Bytes data;

  size_t row_bytes() const { return size_t{width} * channels * byte_size(type); }
  bool has_alpha() const { return channels % 2 == 0; }
};

// A zeroed image. Refuses more than 2^28 pixels, which is eight 8K frames.
Image make_image(uint32_t width, uint32_t height, uint32_t channels, SampleType type);

// Grey is repeated into RGB, RGB becomes grey by keeping red, and a missing alpha is 1. Floats are clamped and rounded
// into integers, NaN to 0.
Image convert(const Image& image, uint32_t channels, SampleType type);

// The samples as floats, in storage order, and back.
std::vector<float> to_floats(const Image& image);
Image from_floats(uint32_t width, uint32_t height, uint32_t channels, std::span<const float> samples);

// The format is found from the content. Palettes are expanded, CMYK becomes RGB and EXIF orientation is applied.
// `name` labels errors.
Image decode_image(std::span<const std::byte> bytes, std::string_view name);
Image read_image(const std::string& path);

enum class ImageFormat : uint8_t { Png, Jpeg, Exr, Hdr };

// Whether it stores light as it is, and not from 0 to 1 through a curve.
constexpr bool is_float(ImageFormat format) { return format == ImageFormat::Exr || format == ImageFormat::Hdr; }

// By extension, in any letter case. image_format refuses other extensions and lists these.
bool is_image_path(std::string_view path);
ImageFormat image_format(std::string_view path);

// PNG keeps U8 and stores all else in 16 bits. JPEG stores 8 bits and no alpha. EXR keeps F16 and stores all else as
// F32. Radiance stores RGB with 8-bit mantissas, and 0 for what is negative or NaN.
Bytes encode_image(const Image& image, ImageFormat format);
void write_image(const std::string& path, const Image& image);

}  // namespace kit
