// VK_NVX_binary_import has no specification, so it is tried on each driver before it is trusted with the host's device.
#pragma once

#include "backends/platform.h"

namespace tensorpass {

// Its one kernel, which packages hold too.
Program self_test_program();

struct SelfTest {
  Target target;
  std::string cubin;  // empty if the test has passed on this driver before
};

// Both fail with the reason. A pass is remembered in the cache; a failure is not.
SelfTest prepare_self_test(const Platform& platform, const Package* package);
// Gives the device's CUDA target.
Target run_self_test(const Platform& platform, const SelfTest& test);

}  // namespace tensorpass
