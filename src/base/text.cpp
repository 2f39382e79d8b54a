// Decodes text, and splits it into lines.
#include "base/text.h"

#include <algorithm>
#include <cstdint>

namespace tensorpass {
namespace {

void append_utf8(std::string& text, uint32_t point) {
  const int following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const uint32_t lead = following == 0 ? 0 : 0xff80U >> following;
  text += static_cast<char>(lead | (point >> (6 * following)));
  for (int left = following - 1; left >= 0; --left) text += static_cast<char>(0x80U | ((point >> (6 * left)) & 0x3fU));
}

}  // namespace

// Windows PowerShell writes UTF-16 unless told otherwise.
std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  const bool big_endian = bytes.starts_with("\xfe\xff");
  if (!big_endian && !bytes.starts_with("\xff\xfe")) return std::string(bytes);
  const auto unit = [&](size_t at) {
    return uint32_t{static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)])} << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point >> 10 == 0x36 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ffU) << 10 | (unit(at) & 0x3ffU));
    }
    append_utf8(text, point);
  }
  return text;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  return lines;
}

}  // namespace tensorpass
