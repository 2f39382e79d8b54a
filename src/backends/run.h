// What a pass asks of its back end, and what it gives it for one run.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/program.h"
#include "model/routine.h"

namespace tensorpass {

class Package;

using Symbols = std::span<const int64_t>;

struct StreamTensor {
  const RoutineTensor& declared;
  uint64_t address = 0;  // a CUdeviceptr
  std::vector<int64_t> shape;
};

// A routine's turn on the CUDA stream, whose context is current.
struct StreamCall {
  void* stream = nullptr;
  std::vector<StreamTensor> inputs, outputs;
  uint64_t scratch_address = 0, scratch_bytes = 0;
  std::vector<float> parameters;
};

// Enqueues its work, or throws.
using StreamFunction = std::function<void(const StreamCall&)>;

struct PassOptions {
  bool fp32 = false;
  bool tune = false;
  bool time_launches = false;
  bool debug = false;
  bool watch = true, sanitize = true;
  bool wgmma = true;
  bool cooperative_matrix = true;
  int tiling = 0;
  int compute_capability = 0;  // if not 0, an older one to generate for; the kernels are still compiled for the device
  uint32_t frames_in_flight = 3;
  uint64_t memory_budget_bytes = UINT64_MAX;
  std::map<std::string, StreamFunction> callbacks;
  PortTexels texels;
  std::shared_ptr<const Package> package;  // that the pass came from, if any
  bool external_fp32 = false;              // `fp32`, for the networks of another runtime
};

struct ImageBinding {
  VkImageView view = VK_NULL_HANDLE;
  VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
  VkFormat format = VK_FORMAT_UNDEFINED;  // these two if the host has said
  VkImage image = VK_NULL_HANDLE;
};

// One run of the program: a frame, or one band of it.
struct Run {
  Symbols symbols;
  std::span<const PortState> inputs, outputs;
  uint64_t report_address = 0;   // as in FrameState
  bool rehearsal = false;        // for timing: only the Network stage's generated kernels run, and no port is bound
  const Launch* only = nullptr;  // if given, no other launch runs

  bool includes(const Launch& launch) const {
    return only != nullptr ? only == &launch : !rehearsal || (launch.stage == Stage::Network && !launch.call);
  }
};

}  // namespace tensorpass
