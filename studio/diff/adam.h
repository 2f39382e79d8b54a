// The optimiser that the differentiable renderer's problems share.
#pragma once

#include "kit/compute.h"

namespace studio {

// Refuses a device without 64-bit atomics, in which gradients are summed, with Unavailable.
void check_descent_support(const kit::Device& device);

// One parameter's settings and state, as in shaders/adam.comp.
struct AdamSlot {
  float rate, low, high, epsilon;
  float mean = 0, variance = 0;
};

class Adam {
 public:
  explicit Adam(const kit::Device& device);

  // Begins a descent of so many steps, over which the rates fall along a cosine.
  void start(const std::vector<AdamSlot>& slots, uint32_t steps);
  // The parameters are floats, and the gradients are Sums. Records no barrier.
  void record_step(kit::Recorder& recorder, VkDeviceAddress parameters, VkDeviceAddress gradients);

  uint32_t steps_left() const { return steps_ - step_; }

 private:
  const kit::Device& device_;
  kit::ComputeShader shader_;
  kit::Buffer slots_;
  uint32_t step_ = 0, steps_ = 0;
};

}  // namespace studio
