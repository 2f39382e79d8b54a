// Radiance pictures (.hdr): RGBE pixels, flat or in either of the format's run-length codes.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "kit/files/codecs.h"

namespace kit {
namespace {

using Rgbe = std::array<uint8_t, 4>;

constexpr int kExponentBias = 128 + 8;  // the mantissas are 8-bit fractions
constexpr size_t kLongestRun = 127;

// The format stores only such scanlines plane by plane.
bool fits_planes(size_t length) { return length >= 8 && length < 0x8000; }

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }

  std::string_view line() {
    const size_t end = rest_.find('\n');
    if (end == std::string_view::npos) refuse("the Radiance header is truncated");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text.substr(0, text.find_last_not_of("\r \t") + 1);
  }

  uint8_t byte() {
    if (rest_.empty()) refuse("the Radiance picture is truncated");
    const auto value = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }

 private:
  std::string_view rest_;
};

struct Axis {
  bool vertical = false;
  bool reversed = false;  // against the order of Image
  uint32_t length = 0;
};

// Takes "-Y 512" or the like from the front of `text`.
Axis take_axis(std::string_view& text) {
  const auto skip_spaces = [&] { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); };
  skip_spaces();
  const std::string_view name = text.substr(0, 2);
  text.remove_prefix(name.size());
  skip_spaces();
  Axis axis{.vertical = name.ends_with('Y'), .reversed = name == "+Y" || name == "-X"};
  const char* end = std::from_chars(text.data(), text.data() + text.size(), axis.length).ptr;
  if (!(axis.reversed || name == "-Y" || name == "+X") || axis.length == 0) {
    refuse("the Radiance picture's size is missing or damaged");
  }
  text.remove_prefix(end - text.data());
  return axis;
}

// EXPOSURE records a factor that has already been applied. Like other programs, we leave the pixels as they are.
void read_header(Cursor& cursor) {
  for (std::string_view line = cursor.line(); !line.empty(); line = cursor.line()) {
    if (line.starts_with("FORMAT=") && !line.ends_with("32-bit_rle_rgbe")) {
      refuse("the Radiance picture's pixels are not RGBE\n  convert it to RGBE or OpenEXR");
    }
  }
}

void read_planes(Cursor& cursor, std::span<Rgbe> line) {
  for (size_t plane = 0; plane < 4; ++plane) {
    for (size_t done = 0; done < line.size();) {
      const uint8_t code = cursor.byte();
      const bool is_run = code > 128;
      const size_t count = is_run ? code - 128 : code;
      if (count == 0 || count > line.size() - done) refuse("the Radiance picture has a damaged scanline");
      const uint8_t repeated = is_run ? cursor.byte() : 0;
      for (Rgbe& pixel : line.subspan(done, count)) pixel[plane] = is_run ? repeated : cursor.byte();
      done += count;
    }
  }
}

// The pixel (1, 1, 1, n) repeats the one before it; several in a row are the digits of one count.
void read_pixels(Cursor& cursor, std::span<Rgbe> line) {
  int shift = 0;
  for (size_t done = 0; done < line.size();) {
    const Rgbe pixel{cursor.byte(), cursor.byte(), cursor.byte(), cursor.byte()};
    if (pixel[0] != 1 || pixel[1] != 1 || pixel[2] != 1) {
      line[done++] = pixel;
      shift = 0;
      continue;
    }
    const size_t count = shift < 32 ? size_t{pixel[3]} << shift : SIZE_MAX;
    if (done == 0 || count > line.size() - done) refuse("the Radiance picture has a damaged scanline");
    std::ranges::fill(line.subspan(done, count), line[done - 1]);
    done += count;
    shift += 8;
  }
}

void read_scanline(Cursor& cursor, std::span<Rgbe> line) {
  Cursor ahead = cursor;
  const Rgbe start{ahead.byte(), ahead.byte(), ahead.byte(), ahead.byte()};
  if (!fits_planes(line.size()) || start[0] != 2 || start[1] != 2 || start[2] >= 128) return read_pixels(cursor, line);
  if (size_t{start[2]} * 256 + start[3] != line.size())
    refuse("the Radiance picture has a scanline of the wrong length");
  cursor = ahead;
  read_planes(cursor, line);
}

Rgbe to_rgbe(const float* rgb) {
  constexpr float kLargest = 0x1.fep126F;
  const auto storable = [&](size_t channel) { return rgb[channel] > 0 ? std::min(rgb[channel], kLargest) : 0.0F; };
  const float peak = std::max({storable(0), storable(1), storable(2)});
  if (peak < 1e-32F) return {};
  int exponent = 0;
  if (std::lround(std::frexp(peak, &exponent) * 256) == 256) ++exponent;
  const auto mantissa = [&](size_t channel) {
    return static_cast<uint8_t>(std::lround(std::ldexp(storable(channel), 8 - exponent)));
  };
  return {mantissa(0), mantissa(1), mantissa(2), static_cast<uint8_t>(exponent + 128)};
}

void write_plane(std::span<const Rgbe> line, size_t plane, Bytes& bytes) {
  constexpr size_t kShortestRun = 3;
  const auto run_at = [&](size_t start, size_t longest) {
    size_t count = 1;
    while (count < longest && start + count < line.size() && line[start + count][plane] == line[start][plane]) ++count;
    return count;
  };
  for (size_t done = 0; done < line.size();) {
    size_t count = run_at(done, kLongestRun);
    const bool is_run = count >= kShortestRun;
    while (!is_run && count < kLongestRun && done + count < line.size() &&
           run_at(done + count, kShortestRun) < kShortestRun) {
      ++count;
    }
    bytes.push_back(static_cast<std::byte>(is_run ? 128 + count : count));
    for (const Rgbe& pixel : line.subspan(done, is_run ? 1 : count)) bytes.push_back(std::byte{pixel[plane]});
    done += count;
  }
}

void write_scanline(std::span<const Rgbe> line, Bytes& bytes) {
  if (!fits_planes(line.size())) {
    bytes.insert(bytes.end(), std::as_bytes(line).begin(), std::as_bytes(line).end());
    return;
  }
  for (const size_t value : {size_t{2}, size_t{2}, line.size() / 256, line.size() % 256}) {
    bytes.push_back(static_cast<std::byte>(value));
  }
  for (size_t plane = 0; plane < 4; ++plane) write_plane(line, plane, bytes);
}

}  // namespace

Image decode_hdr(std::span<const std::byte> bytes) {
  Cursor cursor(as_text(bytes));
  read_header(cursor);
  std::string_view size = cursor.line();
  const Axis lines = take_axis(size);
  const Axis along = take_axis(size);
  if (lines.vertical == along.vertical) refuse("the Radiance picture's size names one axis twice");
  // Checked before anything is allocated. No scanline in use packs more than 64 pixels into a byte.
  if (lines.length * std::max<uint64_t>(4, along.length / 64) > cursor.rest().size()) {
    refuse("the Radiance picture is truncated");
  }
  const uint32_t width = lines.vertical ? along.length : lines.length;
  Image image = make_image(width, lines.vertical ? lines.length : along.length, 3, SampleType::F32);
  const auto offset = [&](const Axis& axis, size_t i) {
    return (axis.reversed ? axis.length - 1 - i : i) * (axis.vertical ? width : 1);
  };
  std::vector<Rgbe> line(along.length);
  for (size_t row = 0; row < lines.length; ++row) {
    read_scanline(cursor, line);
    for (size_t i = 0; i < line.size(); ++i) {
      float* rgb = reinterpret_cast<float*>(image.data.data()) + 3 * (offset(lines, row) + offset(along, i));
      const float scale = line[i][3] == 0 ? 0 : std::ldexp(1.0F, line[i][3] - kExponentBias);
      for (size_t channel = 0; channel < 3; ++channel) rgb[channel] = static_cast<float>(line[i][channel]) * scale;
    }
  }
  return image;
}

Bytes encode_hdr(const Image& image) {
  const std::string header =
      fmt::format("#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {} +X {}\n", image.height, image.width);
  const std::span<const std::byte> header_bytes = std::as_bytes(std::span(header));
  Bytes bytes(header_bytes.begin(), header_bytes.end());
  std::vector<Rgbe> line(image.width);
  for (size_t y = 0; y < image.height; ++y) {
    const auto* row = reinterpret_cast<const float*>(image.data.data() + y * image.row_bytes());
    for (size_t x = 0; x < line.size(); ++x) line[x] = to_rgbe(row + 3 * x);
    write_scanline(line, bytes);
  }
  return bytes;
}

}  // namespace kit
