// A tiny network whose answer is known, for trying a back end out.
#pragma once

#include <string>

#include "kit/device.h"

namespace app {

// Compiles and runs it on an image. Fails with the reason if that does not work, or if a pixel is wrong.
void run_trial_network(const kit::Host& host, const std::string& backend);

}  // namespace app
