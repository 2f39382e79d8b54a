// The image formats behind image.h. Errors give the cause alone; the caller adds the file's name.
#pragma once

#include "kit/files/layer.h"

namespace kit {

Image decode_png(std::span<const std::byte> bytes);
Image decode_jpeg(std::span<const std::byte> bytes);
Image decode_exr(std::span<const std::byte> bytes, const std::string& layer, ImageUse use);
Image decode_hdr(std::span<const std::byte> bytes);

Bytes encode_png(const Image& image);   // U8 or U16
Bytes encode_jpeg(const Image& image);  // U8, grey or RGB
Bytes encode_exr(const Image& image);   // F16 or F32
Bytes encode_hdr(const Image& image);   // F32, RGB

// Turns the image upright. `exif` starts at the TIFF header; a block that is damaged or has no orientation changes
// nothing.
Image apply_exif_orientation(Image image, std::span<const std::byte> exif);

}  // namespace kit
