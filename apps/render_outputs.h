// The files that `render` writes.
#pragma once

#include "apps/options.h"
#include "kit/files/video.h"
#include "render/images.h"

namespace app {

inline constexpr const char* kComparison = "comparison";

// One -o argument.
class RenderOutput {
 public:
  // With `before`, the file compares that with `image`. Refuses a path of no known format.
  RenderOutput(NamedPath target, const render::FrameImage& image, const std::optional<render::FrameImage>& before,
               kit::FrameRate rate);

  // Reads the finished frame back, if the file takes it.
  void write(const kit::Device& device, int frame, bool is_last);

  const NamedPath& target() const { return target_; }
  // Of the last picture written.
  Size size() const { return size_; }

 private:
  NamedPath target_;
  render::FrameImage image_;
  std::optional<render::FrameImage> before_;
  std::unique_ptr<kit::VideoWriter> video_;
  Size size_;
};

}  // namespace app
