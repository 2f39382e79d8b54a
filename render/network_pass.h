// A user's pass, wired to a frame's images by name.
#pragma once

#include <deque>

#include "kit/recorder.h"
#include "render/images.h"

namespace render {

class NetworkPass {
 public:
  // Compiles the pass for the extents that `images` have, and then puts its outputs among them: each under its own
  // name, and the first new colour output as "color" too. `label` names the pass in errors.
  NetworkPass(const kit::Device& device, tp::Model model, const std::string& label, const tp::PassDesc& desc,
              FrameImages& images);

  // May submit, if the back end splits the frame. Ends with a barrier.
  void record(kit::Recorder& recorder);

  // Call when the frame has finished. Throws if the pass faulted.
  void check_frame() { kit::check(pass_.collect()); }

  tp::PassInfo info() const { return pass_.info(); }
  // The name of its first image output.
  const std::string& result() const { return result_; }

 private:
  void bind_inputs(const std::string& label, const FrameImages& images);
  void bind_outputs(const kit::Device& device, FrameImages& images);

  tp::Model model_;
  tp::Pass pass_;
  std::vector<tp::Binding> inputs_, outputs_;
  std::deque<kit::GpuImage> output_images_;
  std::vector<kit::Buffer> output_buffers_;
  std::string result_;
};

}  // namespace render
