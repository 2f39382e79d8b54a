// Image and array files: other writers' samples, round trips, and damage.
#include "files/scratch.h"
#include "kit/files/image.h"
#include "kit/files/npy.h"

#include <cmath>
#include <numeric>

namespace kit {
namespace {

std::string sample(const std::string& name) { return TENSORPASS_SAMPLES "/" + name; }

std::vector<int> integers(const Image& image) {
  std::vector<int> values;
  for (const float value : to_floats(image)) {
    values.push_back(static_cast<int>(std::lround(value * (image.type == SampleType::U16 ? 65535.0F : 255.0F))));
  }
  return values;
}

Image gradient(uint32_t channels, SampleType type) {
  std::vector<float> samples(size_t{37} * 23 * channels);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = static_cast<float>(i) / static_cast<float>(samples.size());
  return convert(from_floats(37, 23, channels, samples), channels, type);
}

// The samples are blocks of 8x8: red, green, blue above white, black, grey.
void expect_colour_blocks(const std::string& name) {
  SCOPED_TRACE(name);
  const Image image = read_image(sample(name));
  ASSERT_EQ(image.width, 24U);
  ASSERT_EQ(image.height, 16U);
  ASSERT_EQ(image.channels, 3U);
  const std::vector<int> values = integers(image);
  const std::vector<int> expected{255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255, 0, 0, 0, 128, 128, 128};
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t block = i / 3 / 24 / 8 * 3 + i / 3 % 24 / 8;
    ASSERT_NEAR(values[i], expected[block * 3 + i % 3], 2) << "sample " << i;
  }
}

TEST(ImageFiles, ExpandsPalettesAndSmallDepths) {
  EXPECT_EQ(integers(read_image(sample("palette.png"))),
            (std::vector{255, 0,   0,   255, 0, 255, 0, 255, 0,   0,   255, 255,
                         255, 255, 255, 255, 0, 0,   0, 0,   128, 128, 128, 255}));
  EXPECT_EQ(integers(read_image(sample("one_bit.png"))), (std::vector{255, 0, 255}));
  EXPECT_EQ(integers(read_image(sample("grey16.png"))), (std::vector{1, 258, 65535}));
}

TEST(ImageFiles, ReadsGreyAndCmykJpeg) {
  expect_colour_blocks("cmyk.jpg");
  const Image grey = read_image(sample("grey_progressive.jpg"));
  EXPECT_EQ(grey.channels, 1U);
  EXPECT_NEAR(integers(grey).back(), 128, 1);
}

TEST(ImageFiles, AppliesEveryExifOrientation) {
  for (int orientation = 2; orientation <= 8; ++orientation) {
    expect_colour_blocks("orientation" + std::to_string(orientation) + ".jpg");
  }
  expect_colour_blocks("orientation8.png");
}

TEST(ImageFiles, FindsAnExrLayerAndPlacesItInTheDisplayWindow) {
  EXPECT_TRUE(refuses([] { read_image(sample("layers.exr")); }, "has 2 layers"));
  const Image image = read_image(sample("layers.exr:View"));
  EXPECT_EQ(image.width, 3U);
  EXPECT_EQ(to_floats(image), (std::vector<float>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3}));
}

TEST(ImageFiles, LosslessFormatsKeepEverySample) {
  for (uint32_t channels = 1; channels <= 4; ++channels) {
    for (const SampleType type : {SampleType::U8, SampleType::U16, SampleType::F16, SampleType::F32}) {
      const Image image = gradient(channels, type);
      const Image back = decode_image(encode_image(image, is_float(type) ? ImageFormat::Exr : ImageFormat::Png), "x");
      EXPECT_EQ(back.width, image.width);
      EXPECT_EQ(back.channels, channels);
      EXPECT_EQ(back.type, type);
      EXPECT_EQ(back.data, image.data);
    }
  }
}

TEST(ImageFiles, JpegKeepsColoursAndDropsAlpha) {
  const Image image = gradient(4, SampleType::U8);
  const std::vector<int> expected = integers(convert(image, 3, SampleType::U8));
  const std::vector<int> values = integers(decode_image(encode_image(image, ImageFormat::Jpeg), "x"));
  ASSERT_EQ(values.size(), expected.size());
  for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(values[i], expected[i], 4);
}

TEST(ImageFiles, ConversionClampsRoundsAndFills) {
  const Image image = from_floats(4, 1, 1, std::vector{-1.0F, 0.5F, 7.0F, NAN});
  EXPECT_EQ(integers(convert(image, 4, SampleType::U8)),
            (std::vector{0, 0, 0, 255, 128, 128, 128, 255, 255, 255, 255, 255, 0, 0, 0, 255}));
}

TEST(ImageFiles, NamesAreUtf8AndContentDecides) {
  const Scratch scratch;
  const Image image = gradient(3, SampleType::U8);
  write_image(scratch / "新 folder/图片.PNG", image);
  write_file(scratch / "really_png.jpg", read_file(scratch / "新 folder/图片.PNG"));
  EXPECT_EQ(read_image(scratch / "really_png.jpg").data, image.data);
}

TEST(ImageFiles, RefusalsNameTheFileAndTheCause) {
  const Scratch scratch;
  write_file(scratch / "empty.png", {});
  EXPECT_TRUE(refuses([&] { read_image(scratch / "none.png"); }, "none.png: cannot read"));
  EXPECT_TRUE(refuses([&] { read_image(scratch / "empty.png"); }, "empty.png: the file is empty"));
  EXPECT_TRUE(refuses([&] { read_image(scratch / ""); }, "is a folder"));
  EXPECT_TRUE(refuses([&] { read_image(sample("scalar.npy")); }, "not a PNG, JPEG, OpenEXR or Radiance"));
  EXPECT_TRUE(refuses([&] { write_image(scratch / "a.tiff", gradient(3, SampleType::U8)); }, "use .png"));
  EXPECT_TRUE(refuses([&] { make_image(1U << 20, 1U << 20, 4, SampleType::U8); }, "past the limit"));
  EXPECT_EQ(scratch.file_count(), 1);
}

Image decode_radiance(const std::string& size, std::initializer_list<int> pixels) {
  std::string file = "#?RGBE\r\n# comment\r\nFORMAT=32-bit_rle_rgbe\r\n\r\n" + size + "\n";
  for (const int byte : pixels) file += static_cast<char>(byte);
  return decode_image(std::as_bytes(std::span(file)), "x");
}

TEST(ImageFiles, RadianceHasEightOrientationsAndAnOldRunCode) {
  const auto reds = [](const char* size) {
    return to_floats(
        convert(decode_radiance(size, {2, 0, 0, 136, 3, 0, 0, 136, 4, 0, 0, 136, 1, 1, 1, 1}), 1, SampleType::F32));
  };
  EXPECT_EQ(reds("-Y 2 +X 2"), (std::vector<float>{2, 3, 4, 4}));
  EXPECT_EQ(reds("+Y 2 -X 2"), (std::vector<float>{4, 4, 3, 2}));
  EXPECT_EQ(reds("+X 2 +Y 2"), (std::vector<float>{3, 4, 2, 4}));
  EXPECT_TRUE(refuses([] { decode_radiance("-Y 1 +X 8", {2, 2, 0, 8, 137, 0}); }, "damaged scanline"));
  EXPECT_TRUE(refuses([] { decode_radiance("-Y 16000 +X 16000", {2, 2, 0, 8}); }, "truncated"));
}

TEST(ImageFiles, RadianceRoundsToEightBitsAndStoresNoNegativeLight) {
  const Image image = from_floats(2, 1, 3, std::vector{0.9999F, -1.0F, std::nanf(""), 1e5F, 3e4F, 0.0F});
  EXPECT_EQ(to_floats(decode_image(encode_image(image, ImageFormat::Hdr), "x")),
            (std::vector<float>{1, 0, 0, 195 * 512, 59 * 512, 0}));
}

TEST(ImageFiles, EveryTruncationIsRefused) {
  for (const ImageFormat format : {ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Exr, ImageFormat::Hdr}) {
    const Bytes bytes = encode_image(gradient(3, SampleType::F16), format);
    for (size_t size = 0; size < bytes.size(); size += 7) {
      ASSERT_TRUE(refuses([&] { decode_image(std::span(bytes).first(size), "cut"); }, "cut: ")) << size;
    }
  }
}

TEST(Files, AnUncommittedWriteLeavesTheOldFileAlone) {
  const Scratch scratch;
  const Bytes old{std::byte{1}};
  write_file(scratch / "a.bin", old);
  {
    const PendingFile pending(scratch / "a.bin");
    write_file(pending.path(), Bytes(9));
  }
  EXPECT_EQ(read_file(scratch / "a.bin"), old);
  EXPECT_EQ(scratch.file_count(), 1);
}

TEST(NpyFiles, ReadsTypesOrdersAndVersions) {
  std::vector<float> counting(24);
  std::iota(counting.begin(), counting.end(), 0.0F);
  for (const char* name : {"float16.npy", "big_endian_int32.npy", "fortran_float64.npy", "version2_uint8.npy"}) {
    const Array array = read_npy(sample(name));
    EXPECT_EQ(array.shape, (std::vector<int64_t>{2, 3, 4})) << name;
    EXPECT_EQ(to_floats(array), counting) << name;
    EXPECT_EQ(decode_npy(encode_npy(array), name).data, array.data) << name;
  }
}

TEST(NpyFiles, WritesAScalarAsNumpyDoes) {
  const Array scalar = read_npy(sample("scalar.npy"));
  EXPECT_EQ(to_floats(scalar), std::vector{1.5F});
  EXPECT_EQ(encode_npy(scalar), read_file(sample("scalar.npy")));
}

TEST(NpyFiles, RefusesWhatItCannotRead) {
  EXPECT_TRUE(is_npy_file(sample("complex.npy")));
  EXPECT_FALSE(is_npy_file(sample("palette.png")));
  EXPECT_TRUE(refuses([] { read_npy(sample("complex.npy")); }, "'<c8' is not supported"));
  EXPECT_TRUE(refuses([] { read_npy(sample("palette.png")); }, "not a .npy file"));
  const Bytes bytes = read_file(sample("float16.npy"));
  for (size_t size = 6; size < bytes.size(); ++size) {
    ASSERT_TRUE(refuses([&] { decode_npy(std::span(bytes).first(size), "cut"); }, "truncated")) << size;
  }
  std::string huge(as_text(bytes));
  huge.replace(huge.find("(2, 3, 4)"), 27, "(4294967296, 4294967296), }");
  EXPECT_TRUE(refuses([&] { decode_npy(std::as_bytes(std::span(huge)), "huge"); }, "truncated"));
}

}  // namespace
}  // namespace kit
