// Brings a depth sensor's frames into the colour camera's view, fills their holes and steadies them.
#pragma once

#include "kit/compute.h"
#include "studio/depth/depth_map.h"

namespace studio {

// Decides which frames to believe. When depth drops out, the last good frame stands for kHeldFrames and then fades.
// When it returns, kSettlingFrames must be good in a row before it is used, and it fades in.
class DepthGate {
 public:
  static constexpr int kHeldFrames = 6, kSettlingFrames = 3, kFadeFrames = 8;

  // Whether to use a frame of which this share is measured.
  bool admit(float measured_share);
  // How much the depth in use should hide, from 0 to 1.
  float strength() const { return strength_; }

 private:
  std::optional<float> usual_share_;
  int good_frames_ = kSettlingFrames, stale_frames_ = 0;
  float strength_ = 0;
};

// Redraws a sensor's image as the colour camera would have seen it.
class DepthRegistration {
 public:
  explicit DepthRegistration(const kit::Device& device);

  // Copies the frame for the next record(). The last one must have finished.
  void set_frame(const DepthMap& depth, const Intrinsics& sensor, const Intrinsics& camera);
  // The camera's, with about as many pixels as the sensor has.
  const Intrinsics& intrinsics() const { return intrinsics_; }
  // Fills result() with the bits of floats, which are all ones where nothing was measured. Needs a barrier after it.
  void record(kit::Recorder& recorder, const glm::mat4& camera_from_sensor);
  const kit::Buffer& result() const { return result_; }

  // All of the above, and waits.
  DepthMap run(const DepthMap& depth, const DepthSensor& sensor, const Intrinsics& camera);

 private:
  const kit::Device& device_;
  kit::ComputeShader shader_;
  Intrinsics sensor_, intrinsics_;
  kit::Buffer staging_, frame_, result_;
};

class DepthFilter {
 public:
  DepthFilter(const kit::Device& device, const DepthSensor& sensor);

  // `depth` is null for a frame that has none. The camera's position is in metres.
  void set_frame(const DepthMap* depth, const Pinhole& camera);
  // `photo` guides the filling of holes. Needs a barrier after it.
  void record(kit::Recorder& recorder, const kit::Descriptor& photo);

  // Pairs of floats: the depth or 0, and the frames since it was measured.
  VkDeviceAddress result() const { return history_[0].address(); }
  glm::uvec2 size() const { return registration_.intrinsics().size; }
  float strength() const { return gate_.strength(); }

 private:
  const kit::Device& device_;
  DepthSensor sensor_;
  DepthGate gate_;
  DepthRegistration registration_;
  kit::ComputeShader shader_;
  glm::mat4 world_from_sensor_{1}, world_from_camera_{1}, previous_from_camera_{1};
  std::array<kit::Buffer, 2> history_;
  bool has_history_ = false;
};

}  // namespace studio
