// The files that `composite` writes.
#pragma once

#include "apps/footage.h"
#include "apps/render_outputs.h"

namespace app {

// As `render` writes them, except that the finished picture in a PNG or EXR file keeps the background's alpha and
// precision.
class CompositeOutputs {
 public:
  // Each argument is "[NAME=]PATH". Refuses those that, within `frames`, would write over an input or each other. The
  // renderer and the inputs must outlive this.
  CompositeOutputs(std::span<const std::string> arguments, const render::Renderer& renderer,
                   const kit::VideoOptions& video, const InputFiles& inputs, uint64_t frames);

  // After the frame is rendered, and while the footage is still on it.
  void take_background(const Footage& footage);
  void write(const kit::Device& device, int frame, bool is_last);

  std::vector<std::string> paths() const;

 private:
  bool keeps_background(const RenderOutput& output) const;
  kit::Image finished_picture(const kit::Device& device, const std::string& name, bool as_floats) const;

  const render::Renderer& renderer_;
  const InputFiles& inputs_;
  std::vector<RenderOutput> outputs_;
  std::optional<kit::Image> background_;  // as its file has it; nothing if that is opaque and of 8 bits
};

}  // namespace app
