// Fusion: which values are stored, in what layout, and by which kernel.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/texels.h"
#include "model/graph.h"
#include "plan/stage.h"
#include "plan/storage.h"
#include "plan/target.h"
#include "plan/tiling.h"

namespace tensorpass::compiler {

struct Store {
  ValueId value = 0;
  int destination = 0;  // a StorageId; in the Write stage, an output port
  bool pooled = false;  // by the convolution's sink
};

// One kernel. It runs the anchor's loop, if there is an anchor, and works out the stored values from the anchor, the
// loaded values, ports and constants. Every node between those is computed where it is used.
struct Step {
  Stage stage = Stage::Network;
  std::optional<ValueId> anchor;
  std::vector<Store> stores;
  std::map<ValueId, StorageId> loads;

  // For a convolution on tensor cores.
  std::optional<ConvForm> conv;
  std::vector<Tiling> tilings;

  // For a Call, in place of stores and loads: its inputs, its outputs and its scratch, all Dense.
  std::vector<StorageId> tensors;
};

// What is done about NaNs and infinities at the ports.
struct PortWatch {
  std::optional<StorageId> tallies;  // if they are counted
  bool sanitizes = false;            // in images and in history, they become 0
};

struct Plan {
  PortWatch watch;
  std::vector<Storage> storages;
  std::vector<Step> steps;               // by stage
  std::vector<int64_t> typical_symbols;  // stand in for extents in choices that affect only speed
  bool software = false;                 // as Target::software
  PortTexels texels;                     // as ProgramOptions::texels
};

Plan make_plan(const Graph& graph, const Target& target, bool fp32);

}  // namespace tensorpass::compiler
