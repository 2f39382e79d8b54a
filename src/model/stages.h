// A pass as a chain of stages, and its lowering to one graph.
//
// Stages meet by name: an input reads the latest earlier output of its name, and otherwise comes from the host.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/bindings.h"
#include "model/routine.h"

namespace tensorpass {

struct PassStage {
  std::string name;                        // empty unless the pass is written as a chain
  std::shared_ptr<const Model> model;      // a network, or else `routine` wrapped as one
  std::shared_ptr<const Routine> routine;  // the user's code, if the stage is not a network
  Bindings bindings;
  std::string backend;  // the one that the pass file asks for, if any
  bool fp32 = false;
};

// The host's ports, in the order of the lowered graph's.
std::vector<PortInfo> input_ports(std::span<const PassStage> stages);
std::vector<PortInfo> output_ports(std::span<const PassStage> stages);

// A network that another runtime runs. Its inputs are the model's, and its outputs those of Bindings::outputs.
struct ExternalNetwork {
  std::shared_ptr<const Routine> routine;
  ShapeProbe probe;  // called only if the importer does not know the network's operators
};

// What the pass tells its graph each frame. Jitter is in pixels of the frame.
enum MomentValue : uint8_t { kHistoryIsValid, kJitterChangeX, kJitterChangeY, kMomentValueCount };

// The whole pass, before the rewrites. `externals` is empty, or has an entry for each stage, with no routine for those
// that are compiled. Fails with Unsupported if the importer does.
//
// The host's ports come first. Each tensor of history adds a Buffer output, which is to be given to the next frame as
// the Buffer input of the same rank among those that follow the host's. A last Parameter then takes the MomentValues.
// Each symbol is by itself an extent of one of the host's inputs.
Graph lower_pass(std::span<const PassStage> stages, std::span<const ExternalNetwork> externals = {});

}  // namespace tensorpass
