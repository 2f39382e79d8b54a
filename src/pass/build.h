// One version of a pass, compiled. A reload makes another.
#pragma once

#include <memory>
#include <optional>

#include "pass/ports.h"
#include "pass/selection.h"
#include "pass/watch.h"

namespace tensorpass {

// What the host asked for, which holds for every version.
struct PassRequest {
  std::string backends;
  PassOptions options;
  std::optional<bool> fp32;  // in place of the pass file's
};

// A frame's ports, as the back end takes them: the host's, then those of history.
struct PortStates {
  std::vector<PortState> inputs, outputs;
};

// Room for the latest frame, so that recording allocates nothing. Only the recording thread touches it.
struct FrameScratch {
  FrameScratch(const PassModel& model, const Graph& graph);

  std::vector<PortBinding> inputs, outputs;  // the host's
  FrameSizes sizes;
  std::vector<int64_t> band_symbols;
  PortStates states, band_states;
  std::vector<ImageBinding> input_images, output_images;
  std::vector<std::array<float, kMaxParameterValues>> parameters;  // by input
};

struct Build {
  Build(const Platform& platform, std::shared_ptr<const PassModel> read, const PassRequest& request);

  const Graph& graph() const { return *selection.graph; }

  const std::shared_ptr<const PassModel> model;
  const Selection selection;
  const bool watches, sanitizes;
  FrameScratch frame;
  Watch watch;  // only for the recording thread
};

}  // namespace tensorpass
