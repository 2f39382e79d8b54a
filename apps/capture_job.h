// Renders a capture's sequences into its folder.
#pragma once

#include "apps/capture_folder.h"

namespace app {

// For one scene. A sequence depends on the plan and its own number alone, and not on what was rendered before it.
class CaptureJob {
 public:
  // `desc` has the environment and the passes. Refuses an image that the frame lacks.
  CaptureJob(const kit::Device& device, const CapturePlan& plan, const std::string& scene, render::RendererDesc desc);

  // Writes the frames that are missing, and calls `on_frame` after each.
  void run(const CaptureFolder& folder, uint32_t sequence, const std::function<void()>& on_frame);

 private:
  const CapturePlan& plan_;
  std::string path_;
  std::shared_ptr<const render::GpuScene> scene_;
  std::vector<uint32_t> animations_;
  std::optional<render::Renderer> images_, targets_;
  kit::Recorder recorder_;
};

}  // namespace app
