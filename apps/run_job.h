// Matches the files that `run` and `check` are given to a pass's ports.
#pragma once

#include <tensorpass/tensorpass.hpp>

#include "apps/options.h"

namespace app {

// The pass, with each tensor that is given or wanted as .npy made raw, and the arguments named by its ports.
struct Job {
  tp::Model model;
  std::vector<NamedPath> inputs, outputs;
};

// Each argument is "[NAME=]PATH".
Job load_job(const std::string& path, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

// By its own name, its sequence's or its tensor's, in that order. There must be one.
const tp::Port& find_port(const std::vector<tp::Port>& ports, const std::string& name);

}  // namespace app
