// PNG, through libpng.
#include <png.h>

#include <array>
#include <bit>
#include <cstring>

#include "kit/files/codecs.h"

namespace kit {
namespace {

// One read or one write.
class PngCodec {
 public:
  enum class Mode : uint8_t { Read, Write };

  explicit PngCodec(Mode mode) : mode_(mode) {
    const auto create = mode == Mode::Read ? png_create_read_struct : png_create_write_struct;
    png_ = create(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    if (png_ == nullptr) throw std::bad_alloc();
    info_ = png_create_info_struct(png_);
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() {
    if (mode_ == Mode::Read) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  // libpng leaves by longjmp on an error, so `step` must hold nothing with a destructor while it calls libpng.
  template <typename Step>
  void run(Step step) {
    if (setjmp(png_jmpbuf(png_)) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
      refuse("{}: {}", mode_ == Mode::Read ? "damaged PNG" : "cannot be stored as PNG", message_.data());
    }
    step(png_, info_);
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngCodec*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }

  Mode mode_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::array<char, 256> message_{};
};

void take_bytes(png_structp png, png_bytep target, size_t size) {
  auto& rest = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "the file is truncated");
  std::memcpy(target, rest.data(), size);
  rest = rest.subspan(size);
}

void append_bytes(png_structp png, png_bytep source, size_t size) {
  auto& bytes = *static_cast<Bytes*>(png_get_io_ptr(png));
  const std::span<const std::byte> added = std::as_bytes(std::span(source, size));
  bytes.insert(bytes.end(), added.begin(), added.end());
}

void use_host_byte_order(png_structp png) {
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
}

}  // namespace

Image decode_png(std::span<const std::byte> bytes) {
  Image image;
  std::span<const std::byte> exif;
  PngCodec codec(PngCodec::Mode::Read);
  codec.run([&](png_structp png, png_infop info) {
    png_set_read_fn(png, &bytes, take_bytes);
    png_read_info(png, info);
    png_set_expand(png);
    use_host_byte_order(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    image = make_image(png_get_image_width(png, info), png_get_image_height(png, info), png_get_channels(png, info),
                       png_get_bit_depth(png, info) == 16 ? SampleType::U16 : SampleType::U8);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < image.height; ++y) {
        png_read_row(png, reinterpret_cast<png_bytep>(&image.data[y * image.row_bytes()]), nullptr);
      }
    }
    png_read_end(png, info);
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    if (png_get_eXIf_1(png, info, &size, &data) != 0) exif = std::as_bytes(std::span(data, size));
  });
  return apply_exif_orientation(std::move(image), exif);
}

Bytes encode_png(const Image& image) {
  constexpr std::array kColorTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                   PNG_COLOR_TYPE_RGB_ALPHA};
  constexpr int kCompressionLevel = 3;  // higher levels take several times as long for a few percent
  Bytes bytes;
  PngCodec(PngCodec::Mode::Write).run([&](png_structp png, png_infop info) {
    png_set_write_fn(png, &bytes, append_bytes, [](png_structp) {});
    png_set_compression_level(png, kCompressionLevel);
    png_set_IHDR(png, info, image.width, image.height, image.type == SampleType::U16 ? 16 : 8,
                 kColorTypes.at(image.channels - 1), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    use_host_byte_order(png);
    for (size_t y = 0; y < image.height; ++y) {
      png_write_row(png, reinterpret_cast<png_const_bytep>(&image.data[y * image.row_bytes()]));
    }
    png_write_end(png, info);
  });
  return bytes;
}

}  // namespace kit
