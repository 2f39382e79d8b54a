// Reads the orientation, the lens and the exposure from an EXIF block, and turns an image upright.
#include "kit/files/exif.h"

#include <cmath>
#include <cstring>

#include "kit/files/codecs.h"

namespace kit {
namespace {

// The tags of a TIFF structure. Whatever is missing or out of bounds reads as 0.
class Tiff {
 public:
  explicit Tiff(std::span<const std::byte> bytes) : bytes_(bytes), big_endian_(as_text(bytes).starts_with("MM")) {}

  size_t first_directory() const { return number(4, 4); }

  // Of a SHORT, a LONG or a RATIONAL.
  double value(size_t directory, uint32_t tag) const {
    constexpr size_t kEntryBytes = 12;
    constexpr uint32_t kLong = 4, kRational = 5;
    for (size_t i = 0; directory != 0 && i < number(directory, 2); ++i) {
      const size_t entry = directory + 2 + i * kEntryBytes;
      if (number(entry, 2) != tag) continue;
      const uint32_t type = number(entry + 2, 2);
      if (type != kRational) return number(entry + 8, type == kLong ? 4 : 2);
      const size_t fraction = number(entry + 8, 4);
      const double divisor = number(fraction + 4, 4);
      return divisor > 0 ? number(fraction, 4) / divisor : 0;
    }
    return 0;
  }

 private:
  uint32_t number(size_t offset, size_t size) const {
    uint32_t value = 0;
    for (size_t i = 0; i < size && offset + size <= bytes_.size(); ++i) {
      value = value << 8 | std::to_integer<uint32_t>(bytes_[offset + (big_endian_ ? i : size - 1 - i)]);
    }
    return value;
  }

  std::span<const std::byte> bytes_;
  bool big_endian_;
};

// 1 is upright; 2 to 8 are the other mirrorings and rotations.
uint32_t read_orientation(std::span<const std::byte> exif) {
  constexpr uint32_t kOrientation = 0x112;
  const Tiff tiff(exif);
  return static_cast<uint32_t>(tiff.value(tiff.first_directory(), kOrientation));
}

// From the TIFF header that follows a JPEG's or a PNG's marker.
std::span<const std::byte> find_exif(std::span<const std::byte> file) {
  using namespace std::string_view_literals;
  const std::string_view text = as_text(file);
  const std::string_view marker = text.starts_with("\x89PNG") ? "eXIf"sv : "Exif\0\0"sv;
  const size_t found = text.find(marker);
  if (found == std::string_view::npos) return {};
  const std::string_view block = text.substr(found + marker.size());
  return block.starts_with("MM\0*"sv) || block.starts_with("II*\0"sv) ? file.last(block.size()) : file.first(0);
}

double focal_in_diagonals(const Tiff& tiff, size_t directory) {
  constexpr uint32_t kEquivalentFocal = 0xa405, kFocal = 0x920a, kWidth = 0xa002, kHeight = 0xa003;
  constexpr uint32_t kSensorResolution = 0xa20e, kResolutionUnit = 0xa210, kCentimetres = 3, kMillimetres = 4;
  if (const double equivalent = tiff.value(directory, kEquivalentFocal); equivalent > 0) {
    return equivalent / std::hypot(36.0, 24.0);
  }
  const double unit = tiff.value(directory, kResolutionUnit);
  const double millimetres = unit == kCentimetres ? 10 : unit == kMillimetres ? 1 : 25.4;
  const double diagonal = std::hypot(tiff.value(directory, kWidth), tiff.value(directory, kHeight));
  const double pixels = tiff.value(directory, kFocal) * tiff.value(directory, kSensorResolution) / millimetres;
  return diagonal > 0 ? pixels / diagonal : 0;
}

}  // namespace

Shooting read_shooting(std::span<const std::byte> file) {
  constexpr uint32_t kExifDirectory = 0x8769, kSeconds = 0x829a, kAperture = 0x829d, kSensitivity = 0x8827;
  const Tiff tiff(find_exif(file));
  const auto directory = static_cast<size_t>(tiff.value(tiff.first_directory(), kExifDirectory));
  const double aperture = tiff.value(directory, kAperture);
  const double gathered = tiff.value(directory, kSeconds) * tiff.value(directory, kSensitivity);
  return {focal_in_diagonals(tiff, directory), aperture > 0 ? gathered / (aperture * aperture) : 0};
}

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
