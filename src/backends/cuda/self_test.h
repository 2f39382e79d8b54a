// VK_NVX_binary_import has no specification, so it is tried on each driver before it is trusted with the host's device.
#pragma once

#include "backends/platform.h"

namespace tensorpass {

// Gives the device's CUDA target, or fails with the reason. A pass is remembered in the cache; a failure is not.
Target test_binary_import(const Platform& platform);

}  // namespace tensorpass
