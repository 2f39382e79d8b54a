// The device that the studio's tests share.
#pragma once

#include "kit/device.h"

namespace studio {

inline const kit::Device& test_device() {
  static const kit::Device device({.backends = "vulkan"});
  return device;
}

}  // namespace studio
