// The host's stream callbacks, as the back ends call them.
#pragma once

#include <tensorpass/tensorpass.h>

#include "backends/run.h"

namespace tensorpass {

std::map<std::string, StreamFunction> read_callbacks(const tp_pass_desc& desc);

}  // namespace tensorpass
