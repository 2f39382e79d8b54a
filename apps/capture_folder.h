// A capture's folder: its manifest, and which of its files are there. docs/capture.md gives the format.
#pragma once

#include "apps/scene_options.h"

namespace app {

// All that decides what a capture's files hold.
struct CapturePlan {
  std::vector<std::string> scenes;
  uint32_t sequences = 8;  // of each scene
  uint32_t frames = 32;    // of each sequence
  uint32_t warm_up = 0;    // frames that are drawn before those, and not written
  double frames_per_second = 30;
  Size size{480, 270};
  uint32_t scale = 1;  // of the targets' size
  SceneOptions scene;
  render::Settings target;
  std::vector<std::string> images, targets;

  uint32_t sequence_count() const { return static_cast<uint32_t>(scenes.size()) * sequences; }
};

struct CapturedFrame {
  render::Camera camera;
  glm::vec2 jitter{0};
  float environment_rotation = 0, environment_intensity = 1;
};

class CaptureFolder {
 public:
  // Writes the manifest. Refuses a folder that holds another plan's capture, or anything else.
  CaptureFolder(std::string path, const CapturePlan& plan);

  std::string image_file(uint32_t sequence, const std::string& name, uint32_t frame) const;
  std::string target_file(uint32_t sequence, const std::string& name, uint32_t frame) const;
  // Files appear whole or not at all, so one that is there is done.
  bool has_frame(uint32_t sequence, uint32_t frame) const;
  uint32_t missing_frames(uint32_t sequence) const;
  bool has_sequence(uint32_t sequence) const;

  // Refuses a sequence that was copied here from a capture of another plan.
  void check_origin(uint32_t sequence) const;

  // Removes what a killed run was in the middle of writing.
  void tidy(uint32_t sequence) const;
  void finish(uint32_t sequence, std::span<const CapturedFrame> frames) const;

 private:
  std::string folder(uint32_t sequence) const;

  std::string path_;
  std::string id_;  // of the manifest, as it was first written; empty if it has none
  const CapturePlan& plan_;
};

}  // namespace app
