// Five dots by seven for each letter.
#include "render/lettering.h"

#include <array>
#include <cstdint>
#include <string>

#include "base/spelling.h"

namespace render {
namespace {

constexpr int kLetterWidth = 5;
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789.-";
// A byte for each row, from the top.
constexpr std::array<uint64_t, kLetters.size()> kShapes{
    0x0e11111f111111, 0x1e11111e11111e, 0x0e11101010110e, 0x1e11111111111e, 0x1f10101e10101f, 0x1f10101e101010,
    0x0e11101711110e, 0x1111111f111111, 0x0e04040404040e, 0x0101010101110e, 0x11121418141211, 0x1010101010101f,
    0x111b1515111111, 0x11191915131311, 0x0e11111111110e, 0x1e11111e101010, 0x0e11111115120d, 0x1e11111e141211,
    0x0f10100e01011e, 0x1f040404040404, 0x1111111111110e, 0x111111110a0a04, 0x11111115151b11, 0x11110a040a1111,
    0x11110a04040404, 0x1f01020408101f, 0x0e11131519110e, 0x040c040404040e, 0x0e11010204081f, 0x1e01010e01011e,
    0x02060a121f0202, 0x1f101e0101110e, 0x0e10101e11110e, 0x1f010204040404, 0x0e11110e11110e, 0x0e11110f01010e,
    0x00000000000c0c, 0x0000000e000000};

}  // namespace

std::vector<std::pair<int, int>> letter_dots(std::string_view text) {
  std::vector<std::pair<int, int>> dots;
  int left = 0;
  for (const char letter : tensorpass::ascii_lowercase(text)) {
    const size_t index = kLetters.find(letter);
    const uint64_t shape = index == std::string_view::npos ? 0 : kShapes[index];
    for (int dot = 0; dot < kLetterWidth * kLetterHeight; ++dot) {
      const int x = dot % kLetterWidth, y = dot / kLetterWidth;
      if ((shape >> (8 * (kLetterHeight - 1 - y) + kLetterWidth - 1 - x) & 1) != 0) dots.emplace_back(left + x, y);
    }
    left += kLetterWidth + 1;
  }
  return dots;
}

}  // namespace render
