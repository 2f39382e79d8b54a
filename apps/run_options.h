// The options of `tensorpass run`.
#pragma once

#include <string>
#include <vector>

#include "apps/options.h"

namespace app {

struct RunOptions {
  std::string path;
  std::vector<std::string> inputs, outputs;  // each "[NAME=]PATH"
  int bits = 0;                              // of PNG and video samples; 0 follows the inputs
  double frames_per_second = 0;              // 0 follows the input video, or else is 30
  PassOptions pass;
};

}  // namespace app
