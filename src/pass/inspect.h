// Describes a pass and its plan as JSON, without a device.
#pragma once

#include <cstdint>
#include <string>

#include "pass/pass_file.h"

namespace tensorpass {

struct InspectOptions {
  int64_t width = 0, height = 0;  // of the frame; if 0, the model's own size, or else 1920x1080
  std::string backend = "cuda";   // whose plan to show, as made for a typical device
  bool fp32 = false;
};

// docs/cli.md lists the fields. Operators that the importer lacks are reported in the result, and are no error.
std::string inspect_pass(const PassDescription& pass, const InspectOptions& options);

}  // namespace tensorpass
