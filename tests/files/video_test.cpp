// Video files, and our EXR files, against what ffmpeg makes and reads.
#include "kit/files/video.h"

#include <cstdlib>
#include <system_error>

#include "files/scratch.h"
#include "kit/files/process.h"

namespace kit {
namespace {

std::string run(const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {program, "-v", "error"});
  Process process(arguments);
  std::string output = process.read_to_end();
  EXPECT_EQ(process.wait(), 0) << process.errors();
  return output;
}

Image solid(uint32_t width, uint32_t height, const std::vector<float>& colour) {
  std::vector<float> samples(size_t{width} * height * 3);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = colour[i % 3];
  return from_floats(width, height, 3, samples);
}

std::vector<Image> read_all(VideoReader& reader) {
  std::vector<Image> frames;
  while (std::optional<Image> frame = reader.read()) frames.push_back(std::move(*frame));
  return frames;
}

class Video : public testing::Test {
 protected:
  void SetUp() override {
    try {
      run("ffprobe", {"-version"});
    } catch (const std::system_error&) {
      GTEST_SKIP() << "ffmpeg is not on PATH";
    }
  }

  // 30 frames with a tone.
  std::string make_clip(const std::string& name, const std::string& sound_codec) const {
    run("ffmpeg", {"-f", "lavfi", "-i", "testsrc=size=32x16:rate=30000/1001:duration=1.001,setsar=4/3", "-f", "lavfi",
                   "-i", "sine=duration=1.001", "-c:a", sound_codec, "file:" + scratch / name});
    return scratch / name;
  }

  static void copy_frames(const std::string& source, const std::string& target) {
    VideoReader reader(source);
    VideoWriter writer(target, {reader.info().rate, source, reader.info().pixel_aspect});
    for (const Image& frame : read_all(reader)) writer.write(frame);
    writer.finish();
  }

  Scratch scratch;
};

TEST_F(Video, KeepsFramesRateShapeAndSound) {
  const std::string source = make_clip("-i a:b;$(x) 视频.mkv", "aac");
  const std::string target = scratch / "-out %d.MP4";
  copy_frames(source, target);
  EXPECT_EQ(run("ffprobe", {"-select_streams", "v", "-count_frames", "-of", "csv=p=0", "-show_entries",
                            "stream=sample_aspect_ratio,r_frame_rate,nb_read_frames", "file:" + target}),
            "4:3,30000/1001,30\n");
  const auto sound = [](const std::string& path) {
    return run("ffmpeg", {"-i", "file:" + path, "-map", "0:a", "-c", "copy", "-f", "md5", "-"});
  };
  EXPECT_EQ(sound(target), sound(source));
  EXPECT_EQ(scratch.file_count(), 2);
}

TEST_F(Video, RecodesSoundThatTheContainerCannotHold) {
  copy_frames(make_clip("a.mov", "pcm_s16le"), scratch / "b.webm");
  EXPECT_EQ(run("ffprobe", {"-of", "csv=p=0", "-show_entries", "stream=codec_name", scratch / "b.webm"}),
            "vp9\nopus\n");
}

TEST_F(Video, KeepsColoursAtOddSizesAndBothDepths) {
  const std::vector colour{0.8F, 0.2F, 0.4F};
  for (const SampleType type : {SampleType::U8, SampleType::U16}) {
    VideoWriter writer(scratch / "odd.mp4", {});
    writer.write(convert(solid(17, 9, colour), 3, type));
    EXPECT_TRUE(refuses([&] { writer.write(solid(8, 8, colour)); }, "8x8 follows frames of 17x9"));
    writer.finish();
    VideoReader reader(scratch / "odd.mp4");
    const std::vector<Image> frames = read_all(reader);
    ASSERT_EQ(frames.size(), 1U);
    EXPECT_EQ(frames[0].width, 17U);
    EXPECT_EQ(frames[0].type, type);
    for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(to_floats(frames[0])[i], colour[i], 2.0 / 255);
  }
}

TEST_F(Video, EveryOtherContainerKeepsTheFrameCount) {
  const std::string source = make_clip("a.mp4", "aac");
  for (const char* name : {"b.mov", "b.mkv", "b.avi", "b.gif"}) {
    copy_frames(source, scratch / name);
    VideoReader reader(scratch / name);
    EXPECT_EQ(read_all(reader).size(), 30U) << name;
  }
}

TEST_F(Video, ReadsAnInterlacedPngThatFfmpegWrote) {
  const std::string source = TENSORPASS_SAMPLES "/palette.png";
  run("ffmpeg", {"-i", source, "-pix_fmt", "rgba", "-flags", "+ildct", scratch / "a.png"});
  ASSERT_EQ(read_file(scratch / "a.png").at(28), std::byte{1}) << "the header's interlace method";
  EXPECT_EQ(read_image(scratch / "a.png").data, read_image(source).data);
}

TEST_F(Video, TurnsRotatedFilesUpright) {
  run("ffmpeg", {"-display_rotation", "90", "-i", make_clip("a.mp4", "aac"), "-c", "copy", scratch / "b.mp4"});
  const VideoReader reader(scratch / "b.mp4");
  EXPECT_EQ(reader.info().width, 16U);
  EXPECT_EQ(reader.info().height, 32U);
  EXPECT_EQ(reader.info().frame_count, 30U);
}

TEST_F(Video, RefusesWrongAndTruncatedFiles) {
  write_file(scratch / "zeros.mp4", Bytes(100));
  EXPECT_TRUE(refuses([&] { VideoReader(scratch / "zeros.mp4"); }, "zeros.mp4: not a video"));
  const Bytes whole = read_file(make_clip("a.mkv", "aac"));
  write_file(scratch / "cut.mkv", std::span(whole).first(whole.size() * 2 / 3));
  VideoReader reader(scratch / "cut.mkv");
  EXPECT_TRUE(refuses([&] { read_all(reader); }, "truncated"));
}

TEST_F(Video, AnUnfinishedVideoLeavesNothing) {
  VideoWriter(scratch / "a.mp4", {}).write(solid(8, 8, {0, 0, 0}));
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST_F(Video, FfmpegAgreesOnExrFiles) {
  const Image image = from_floats(2, 1, 3, std::vector{0.25F, 100.0F, -2.0F, 1.0F, 2.0F, 3.0F});
  write_image(scratch / "ours.exr", image);
  const std::string planes = run("ffmpeg", {"-i", scratch / "ours.exr", "-f", "rawvideo", "-"});
  const std::vector green_blue_red{100.0F, 2.0F, -2.0F, 3.0F, 0.25F, 1.0F};
  EXPECT_EQ(planes, as_text(std::as_bytes(std::span(green_blue_red))));
  run("ffmpeg", {"-i", scratch / "ours.exr", "-compression", "rle", "-format", "half", scratch / "theirs.exr"});
  EXPECT_EQ(to_floats(read_image(scratch / "theirs.exr")), to_floats(image));
}

TEST_F(Video, FfmpegAgreesOnRadianceFiles) {
  std::vector<float> samples(size_t{300} * 2 * 3, 0.5F);  // long runs, and then long stretches without any
  for (size_t i = 501; i < samples.size(); ++i) samples[i] = static_cast<float>(i * 37 % 251);
  const Image image = from_floats(300, 2, 3, samples);
  write_image(scratch / "ours.hdr", image);
  run("ffmpeg", {"-i", scratch / "ours.hdr", scratch / "theirs.exr"});
  EXPECT_EQ(to_floats(read_image(scratch / "theirs.exr")), samples);
  run("ffmpeg", {"-i", scratch / "theirs.exr", scratch / "theirs.hdr"});
  EXPECT_EQ(to_floats(read_image(scratch / "theirs.hdr")), samples);
}

#ifndef _WIN32
TEST(VideoDeathTest, SaysWhenFfmpegIsMissing) {
  const auto open_without_path = [] {
    setenv("PATH", "", 1);
    std::_Exit(refuses([] { VideoReader(TENSORPASS_SAMPLES "/palette.png"); }, "install ffmpeg") ? 0 : 1);
  };
  EXPECT_EXIT(open_without_path(), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace kit
