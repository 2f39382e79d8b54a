// Reads the orientation from an EXIF block, and turns an image upright.
#include <cstring>

#include "kit/files/codecs.h"

namespace kit {
namespace {

// 1 is upright; 2 to 8 are the other mirrorings and rotations.
uint32_t read_orientation(std::span<const std::byte> exif) {
  const bool big_endian = as_text(exif).starts_with("MM");
  const auto number = [&](size_t offset, size_t size) {
    uint32_t value = 0;
    if (offset + size > exif.size()) return value;
    for (size_t i = 0; i < size; ++i) {
      value = value << 8 | std::to_integer<uint32_t>(exif[offset + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  };
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return 1;
}

}  // namespace

Image apply_exif_orientation(Image image, std::span<const std::byte> exif) {
  const uint32_t orientation = read_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  const bool transpose = orientation >= 5;
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  const bool mirror_y = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;

  Image upright = make_image(transpose ? image.height : image.width, transpose ? image.width : image.height,
                             image.channels, image.type);
  const size_t pixel_bytes = image.channels * byte_size(image.type);
  std::byte* target = upright.data.data();
  for (size_t y = 0; y < upright.height; ++y) {
    for (size_t x = 0; x < upright.width; ++x, target += pixel_bytes) {
      const size_t u = mirror_x ? upright.width - 1 - x : x;
      const size_t v = mirror_y ? upright.height - 1 - y : y;
      const size_t source = transpose ? u * image.width + v : v * image.width + u;
      std::memcpy(target, &image.data[source * pixel_bytes], pixel_bytes);
    }
  }
  return upright;
}

}  // namespace kit
