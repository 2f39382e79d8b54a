// Matches the files that `run` and `check` are given to a pass's ports.
#pragma once

#include <tensorpass/tensorpass.hpp>

#include "apps/options.h"
#include "kit/runner.h"

namespace app {

// A tensor that is given or wanted as .npy.
struct RawArgument {
  tp_direction direction = TP_INPUT;
  std::string name;            // as the library is to be told
  std::string port;            // once it is raw
  std::vector<int64_t> shape;  // of an input; the model takes no other
};

// The pass, with each tensor that is given or wanted as .npy made raw, and the arguments named by its ports.
struct Job {
  tp::Model model;
  std::vector<NamedPath> inputs, outputs;
  std::vector<RawArgument> raw;
};

// Each argument is "[NAME=]PATH".
Job load_job(const std::string& path, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

// Gives the raw inputs the shapes that they have among a frame's `values`. False if they had them already.
bool follow_shapes(std::vector<RawArgument>& raw, std::span<const kit::HostValue> values);
tp::Model load_with_raw(const std::string& path, std::span<const RawArgument> raw);

// By its own name, its sequence's or its tensor's, in that order. There must be one.
const tp::Port& find_port(const std::vector<tp::Port>& ports, const std::string& name);

}  // namespace app
