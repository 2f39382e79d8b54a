// Records Adam's steps.
#include "studio/diff/adam.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "embedded/adam_comp_spv.h"
#include "studio/diff/gpu_mesh.h"

namespace studio {
namespace {

struct AdamArguments {
  VkDeviceAddress parameters, gradients, slots;
  uint32_t count, step;
  float rate_scale, unused;
};

// A short ramp, since Adam's first steps are full-sized whatever the gradient, and then a cosine.
float rate_scale(uint32_t step, uint32_t steps) {
  const float done = static_cast<float>(step - 1) / static_cast<float>(steps);
  return std::min(static_cast<float>(step) / 4, 1.0F) * (0.51F + 0.49F * std::cos(kPi * done));
}

}  // namespace

void check_descent_support(const kit::Device& device) {
  VkPhysicalDeviceVulkan12Features newer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &newer};
  device.vk().vkGetPhysicalDeviceFeatures2(device.physical(), &features);
  if (newer.shaderBufferInt64Atomics == VK_FALSE || newer.scalarBlockLayout == VK_FALSE) {
    tensorpass::fail(tensorpass::ErrorCode::Unavailable,
                     "{} lacks shaderBufferInt64Atomics or scalarBlockLayout, which fitting and refining need\n"
                     "  choose another device with --device",
                     device.properties().deviceName);
  }
}

Adam::Adam(const kit::Device& device) : device_(device), shader_(device, embedded::adam_comp_spv) {}

void Adam::start(const std::vector<AdamSlot>& slots, uint32_t steps) {
  slots_ = kit::make_buffer(device_, slots);
  step_ = 0;
  steps_ = steps;
}

void Adam::record_step(kit::Recorder& recorder, VkDeviceAddress parameters, VkDeviceAddress gradients) {
  ++step_;
  const auto count = static_cast<uint32_t>(slots_.bytes() / sizeof(AdamSlot));
  const AdamArguments arguments{parameters, gradients, slots_.address(), count, step_, rate_scale(step_, steps_)};
  shader_.run(recorder, {.push = arguments}, {linear_groups(count)});
}

}  // namespace studio
