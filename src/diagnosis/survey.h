// What a context finds on this machine.
#pragma once

#include <string>

#include "backends/platform.h"

namespace tensorpass {

// As JSON. Opens each library; what is missing is a finding, and not a failure.
std::string survey_platform(const Platform& platform);

}  // namespace tensorpass
