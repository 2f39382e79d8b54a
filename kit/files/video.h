// Video files, through the ffmpeg and ffprobe programs on PATH.
#pragma once

#include <memory>
#include <optional>

#include "kit/files/image.h"

namespace kit {

struct FrameRate {
  uint32_t frames = 30;
  uint32_t seconds = 1;
};

// The shape of one pixel on the screen.
struct PixelAspect {
  uint32_t width = 1;
  uint32_t height = 1;
};

// What a video's values mean, in ffmpeg's words. Each is empty unless it is far from sRGB, as in HDR or a wide gamut.
struct VideoColor {
  std::string primaries, transfer;
  bool has_bt2020_matrix = false;
};

struct VideoInfo {
  uint32_t width = 0;  // as shown, after any rotation
  uint32_t height = 0;
  SampleType type = SampleType::U8;  // U16 if the file has more than 8 bits
  FrameRate rate;
  PixelAspect pixel_aspect;
  uint64_t frame_count = 0;  // an estimate for progress bars; 0 if unknown
  VideoColor color;
};

// By extension, in any letter case.
bool is_video_path(std::string_view path);

// Decodes in another process, ahead of the caller. Warns on stderr of colours that are far from sRGB, since
// nothing converts them.
class VideoReader {
 public:
  explicit VideoReader(const std::string& path);
  ~VideoReader();

  const VideoInfo& info() const;

  // The next frame as RGBA, or nothing after the last. Frames come at info().rate even if the file's rate varies.
  std::optional<Image> read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct VideoOptions {
  FrameRate rate;
  // A video whose sound, if it has any, goes into this one. At another rate it is left out, with a warning on stderr.
  std::string sound_source;
  PixelAspect pixel_aspect;
  VideoColor color;  // only tags: the frames must be in it already
};

// Encodes in another process. The file appears on finish(); without that call nothing is left behind.
class VideoWriter {
 public:
  VideoWriter(const std::string& path, const VideoOptions& options);
  ~VideoWriter();

  // Takes any channels and type. The first frame sets the size, and the depth: 8 bits for U8, else 10.
  void write(const Image& frame);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kit
