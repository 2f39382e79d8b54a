// One step of Adam (Kingma and Ba 2015), with a learning rate and bounds for each parameter.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "extensions.glsl"

layout(local_size_x = 64) in;

struct Slot {
  float rate, low, high;
  float epsilon;  // a smaller gradient than this moves the parameter less
  float mean, variance;
};

ARRAY(Slots, Slot, 4);

layout(push_constant, scalar) uniform Arguments {
  Floats parameters;
  Sums gradients;
  Slots slots;
  uint count;
  uint step;  // from 1
  float rate_scale;
};

// The second is short, since gradients shrink by orders of magnitude within a stage.
const float kBeta1 = 0.85, kBeta2 = 0.97;

void main() {
  FOR_EACH(index, count) {
    Slot slot = slots.at[index];
    if (slot.rate == 0) continue;
    const float gradient = float(gradients.at[index]) / kSumUnit;
    slot.mean = mix(gradient, slot.mean, kBeta1);
    slot.variance = mix(gradient * gradient, slot.variance, kBeta2);
    const float mean = slot.mean / (1 - pow(kBeta1, step));
    const float deviation = sqrt(slot.variance / (1 - pow(kBeta2, step)));
    const float moved = parameters.at[index] - rate_scale * slot.rate * mean / (deviation + slot.epsilon);
    parameters.at[index] = clamp(moved, slot.low, slot.high);
    slots.at[index] = slot;
  }
}
