// Records the depth kernels, and keeps their state from frame to frame.
#include "studio/depth/depth_filter.h"

#include <algorithm>
#include <cstring>

#include "embedded/filter_depth_comp_spv.h"
#include "embedded/register_depth_comp_spv.h"
#include "studio/diff/gpu_mesh.h"

namespace studio {
namespace {

struct RegisterArguments {
  VkDeviceAddress frame, result;
  Intrinsics sensor, camera;
  glm::mat4x3 camera_from_sensor;
};

struct FilterArguments {
  VkDeviceAddress measured, history, result;
  Intrinsics camera;
  glm::mat4x3 previous_from_camera;
};

Intrinsics sensor_intrinsics(const DepthMap& depth, const DepthSensor& sensor, const Intrinsics& camera) {
  return sensor.intrinsics.value_or(camera).resized(depth.size);
}

}  // namespace

bool DepthGate::admit(float measured_share) {
  const bool first = !usual_share_;
  const bool good = measured_share > std::max(0.001F, usual_share_.value_or(0) / 2);
  // The usual share follows bad frames too, so that a lasting change of scene is accepted in the end.
  usual_share_ = glm::mix(usual_share_.value_or(measured_share), measured_share, good ? 0.3F : 0.05F);
  good_frames_ = good ? std::min(good_frames_ + 1, kSettlingFrames) : 0;
  const bool admitted = good_frames_ == kSettlingFrames;
  stale_frames_ = admitted ? 0 : std::min(stale_frames_ + (good ? 0 : 1), kHeldFrames + 1);
  if (admitted) strength_ = first ? 1 : std::min(strength_ + 1.0F / kFadeFrames, 1.0F);
  if (!good && stale_frames_ > kHeldFrames) strength_ = std::max(strength_ - 1.0F / kFadeFrames, 0.0F);
  return admitted;
}

DepthRegistration::DepthRegistration(const kit::Device& device)
    : device_(device), shader_(device, embedded::register_depth_comp_spv) {}

void DepthRegistration::set_frame(const DepthMap& depth, const Intrinsics& sensor, const Intrinsics& camera) {
  const float shrink = std::min(std::sqrt(static_cast<float>(depth.metres.size()) / static_cast<float>(camera.size.x) /
                                          static_cast<float>(camera.size.y)),
                                1.0F);
  sensor_ = sensor;
  intrinsics_ = camera.resized(glm::max(glm::round(glm::vec2(camera.size) * shrink), 1.0F));
  const size_t bytes = depth.metres.size() * sizeof(float);
  const size_t result_bytes = size_t{intrinsics_.size.x} * intrinsics_.size.y * sizeof(float);
  if (frame_.bytes() != bytes || result_.bytes() != result_bytes) {
    staging_ = {device_, bytes, 0, kit::Memory::Upload};
    frame_ = {device_, bytes};
    result_ = {device_, result_bytes};
  }
  std::memcpy(staging_.mapped().data(), depth.metres.data(), bytes);
}

void DepthRegistration::record(kit::Recorder& recorder, const glm::mat4& camera_from_sensor) {
  const VkBufferCopy whole{.size = frame_.bytes()};
  device_.vk().vkCmdCopyBuffer(recorder.commands(), staging_.handle(), frame_.handle(), 1, &whole);
  record_fill(device_, recorder, result_, UINT32_MAX);
  recorder.barrier();
  const RegisterArguments arguments{frame_.address(), result_.address(), sensor_, intrinsics_, camera_from_sensor};
  shader_.run(recorder, {.push = arguments}, kit::groups_for({sensor_.size.x, sensor_.size.y}));
}

DepthMap DepthRegistration::run(const DepthMap& depth, const DepthSensor& sensor, const Intrinsics& camera) {
  set_frame(depth, sensor_intrinsics(depth, sensor, camera), camera);
  kit::Recorder recorder(device_);
  recorder.begin();
  record(recorder, sensor.camera_from_sensor);
  recorder.submit();
  DepthMap registered{intrinsics_.size, download_items<float>(device_, result_)};
  std::ranges::replace_if(registered.metres, [](float value) { return std::isnan(value); }, 0.0F);
  return registered;
}

DepthFilter::DepthFilter(const kit::Device& device, const DepthSensor& sensor)
    : device_(device), sensor_(sensor), registration_(device), shader_(device, embedded::filter_depth_comp_spv) {}

void DepthFilter::set_frame(const DepthMap* depth, const Pinhole& camera) {
  previous_from_camera_ = glm::inverse(world_from_camera_) * camera.world_from_camera;
  world_from_camera_ = camera.world_from_camera;
  if (!gate_.admit(depth != nullptr ? depth->measured_share() : 0)) return;
  // A frame that is held stays where it was in the world, however the camera moves on.
  world_from_sensor_ = camera.world_from_camera * sensor_.camera_from_sensor;
  registration_.set_frame(*depth, sensor_intrinsics(*depth, sensor_, camera.intrinsics), camera.intrinsics);
  if (history_[0].bytes() != 2 * registration_.result().bytes()) {
    for (kit::Buffer& buffer : history_) buffer = {device_, 2 * registration_.result().bytes()};
    has_history_ = false;
  }
}

void DepthFilter::record(kit::Recorder& recorder, const kit::Descriptor& photo) {
  if (strength() == 0) {
    has_history_ = false;
    return;
  }
  registration_.record(recorder, glm::inverse(world_from_camera_) * world_from_sensor_);
  recorder.barrier();
  std::swap(history_[0], history_[1]);
  const FilterArguments arguments{registration_.result().address(), has_history_ ? history_[1].address() : 0,
                                  history_[0].address(), registration_.intrinsics(), previous_from_camera_};
  shader_.run(recorder, {{photo}, arguments}, kit::groups_for({size().x, size().y}));
  has_history_ = true;
  previous_from_camera_ = glm::mat4(1);
}

}  // namespace studio
