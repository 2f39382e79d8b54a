// The files that `render` and `composite` write, and the times that they report.
#pragma once

#include "apps/input_files.h"
#include "apps/options.h"
#include "kit/files/video.h"
#include "render/renderer.h"

namespace app {

inline constexpr const char* kComparison = "comparison";

// The image that an output with no name takes: the last pass's after tone mapping, or else "color".
std::string result_name(const render::Renderer& renderer);

// One -o argument.
class RenderOutput {
 public:
  // With `before`, the file compares that with `image`. Refuses a path of no known format.
  RenderOutput(NamedPath target, const render::FrameImage& image, const std::optional<render::FrameImage>& before,
               const kit::VideoOptions& video);

  // Refuses now if the file of one of the first `frames` is among the inputs, and in write() if a later one is. They
  // must outlive this.
  void protect(const InputFiles& inputs, uint64_t frames);

  // Reads the finished frame back, if the file takes it.
  void write(const kit::Device& device, int frame, bool is_last);

  const NamedPath& target() const { return target_; }
  std::string file_of_frame(int frame) const;
  // Of the last picture written.
  Size size() const { return size_; }

 private:
  NamedPath target_;
  render::FrameImage image_;
  std::optional<render::FrameImage> before_;
  std::unique_ptr<kit::VideoWriter> video_;
  const InputFiles* inputs_ = nullptr;
  Size size_;
};

void refuse_shared_files(std::span<const RenderOutput> outputs, uint64_t frames);

// Each pass's time in the latest frames.
class TimeLog {
 public:
  void add(std::vector<render::PassTime> frame);
  std::vector<render::PassTime> medians() const;

 private:
  std::vector<std::vector<render::PassTime>> frames_;
};

}  // namespace app
