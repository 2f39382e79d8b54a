// JPEG, through libjpeg-turbo.
#include <turbojpeg.h>

#include <memory>

#include "kit/files/codecs.h"

namespace kit {
namespace {

using Codec = std::unique_ptr<void, decltype(&tj3Destroy)>;

Codec make_codec(TJINIT type) {
  Codec codec(tj3Init(type), tj3Destroy);
  if (!codec) throw std::bad_alloc();
  return codec;
}

// The decoder warns both of harmless oddities, which cameras do write, and of lost pixels, which it would paint grey.
void check_decoded(const Codec& codec, int status) {
  if (status == 0) return;
  const bool warning = tj3GetErrorCode(codec.get()) == TJERR_WARNING;
  const std::string_view message = tj3GetErrorStr(codec.get());
  const auto says = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };
  if (says("Premature end")) refuse("damaged JPEG: the file is truncated");
  if (!warning || (says("Corrupt JPEG data") && !says("extraneous bytes") && !says("ICC"))) {
    refuse("damaged or unsupported JPEG: {}", message);
  }
}

struct Segments {
  std::span<const std::byte> exif;
  bool complete = false;  // the end marker follows the first scan
};

Segments find_segments(std::span<const std::byte> bytes) {
  constexpr std::string_view kExifSignature{"Exif\0\0", 6};
  constexpr size_t kStartOfScan = 0xda;
  constexpr size_t kApp1 = 0xe1;
  const auto at = [&](size_t offset) { return std::to_integer<size_t>(bytes[offset]); };
  Segments found;
  size_t offset = 2;
  while (offset + 4 <= bytes.size() && !(at(offset) == 0xff && at(offset + 1) == kStartOfScan)) {
    if (at(offset) != 0xff || at(offset + 1) == 0xff || at(offset + 1) == 0) {  // padding
      ++offset;
      continue;
    }
    const size_t length = at(offset + 2) << 8 | at(offset + 3);
    if (length < 2 || offset + 2 + length > bytes.size()) return found;
    const std::span<const std::byte> body = bytes.subspan(offset + 4, length - 2);
    if (at(offset + 1) == kApp1 && as_text(body).starts_with(kExifSignature) && found.exif.empty()) {
      found.exif = body.subspan(kExifSignature.size());
    }
    offset += 2 + length;
  }
  found.complete = as_text(bytes).find("\xff\xd9", offset) != std::string_view::npos;
  return found;
}

// JPEG stores the inks inverted: 255 is none.
Image cmyk_to_rgb(const Image& cmyk) {
  Image rgb = make_image(cmyk.width, cmyk.height, 3, SampleType::U8);
  for (size_t i = 0; i < rgb.data.size(); ++i) {
    const std::byte* inks = &cmyk.data[i / 3 * 4];
    rgb.data[i] =
        static_cast<std::byte>((std::to_integer<int>(inks[i % 3]) * std::to_integer<int>(inks[3]) + 127) / 255);
  }
  return rgb;
}

}  // namespace

Image decode_jpeg(std::span<const std::byte> bytes) {
  const Segments segments = find_segments(bytes);
  if (!segments.complete) refuse("damaged JPEG: the file is truncated");

  const Codec codec = make_codec(TJINIT_DECOMPRESS);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(codec.get(), TJPARAM_SCANLIMIT, 500);
  check_decoded(codec, tj3DecompressHeader(codec.get(), data, bytes.size()));
  const int space = tj3Get(codec.get(), TJPARAM_COLORSPACE);
  const TJPF format = space == TJCS_GRAY ? TJPF_GRAY : space == TJCS_CMYK || space == TJCS_YCCK ? TJPF_CMYK : TJPF_RGB;
  Image image = make_image(tj3Get(codec.get(), TJPARAM_JPEGWIDTH), tj3Get(codec.get(), TJPARAM_JPEGHEIGHT),
                           tjPixelSize[format], SampleType::U8);
  auto* pixels = reinterpret_cast<unsigned char*>(image.data.data());
  check_decoded(codec, tj3Decompress8(codec.get(), data, bytes.size(), pixels, 0, format));
  return apply_exif_orientation(format == TJPF_CMYK ? cmyk_to_rgb(image) : std::move(image), segments.exif);
}

Bytes encode_jpeg(const Image& image) {
  const bool grey = image.channels == 1;
  const Codec codec = make_codec(TJINIT_COMPRESS);
  tj3Set(codec.get(), TJPARAM_QUALITY, 95);
  tj3Set(codec.get(), TJPARAM_SUBSAMP, grey ? TJSAMP_GRAY : TJSAMP_444);
  unsigned char* buffer = nullptr;
  size_t size = 0;
  const int status = tj3Compress8(codec.get(), reinterpret_cast<const unsigned char*>(image.data.data()),
                                  static_cast<int>(image.width), 0, static_cast<int>(image.height),
                                  grey ? TJPF_GRAY : TJPF_RGB, &buffer, &size);
  const std::unique_ptr<void, decltype(&tj3Free)> owner(buffer, tj3Free);
  if (status != 0) refuse("cannot be stored as JPEG: {}", tj3GetErrorStr(codec.get()));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(buffer, size));
  return {bytes.begin(), bytes.end()};
}

}  // namespace kit
