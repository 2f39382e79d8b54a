// What a photo's EXIF block says of how it was taken.
#pragma once

#include <cstddef>
#include <span>

namespace kit {

// Each is 0 if the file does not say.
struct Shooting {
  double focal_length = 0;  // in diagonals of the image, so that it holds at any size
  double exposure = 0;      // seconds times ISO over the f-number squared
};

// From the bytes of a JPEG or PNG file.
Shooting read_shooting(std::span<const std::byte> file);

}  // namespace kit
