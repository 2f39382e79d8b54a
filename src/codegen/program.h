// A graph compiled to kernel source and launches: all that a back end needs in order to run it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/texels.h"
#include "model/graph.h"
#include "plan/arena.h"
#include "plan/stage.h"
#include "plan/storage.h"
#include "plan/target.h"

namespace tensorpass {

// GLSL: for Vulkan 1.2, with entry point `main`; the arguments are push constants. Set 0 has input port i, if it is an
// image, as a sampled image (no sampler) at binding i, and output port j as a storage image at binding inputs + j.
// CUDA: needs no header; the entry point is `name`, and takes the arguments as one struct. Shared memory is static.
struct Kernel {
  Language language = Language::Glsl;
  std::string name;  // an identifier made by the generator
  std::string source;
  uint32_t threads = 0;        // along x
  uint32_t subgroup_size = 0;  // if not 0, the pipeline must require this size, and full subgroups
  uint32_t shared_bytes = 0;
  uint32_t threads_y = 1, threads_z = 1;
  std::string binary;  // SPIR-V or a cubin, if a package had it
  bool is_users = false;

  std::array<uint32_t, 3> block() const { return {threads, threads_y, threads_z}; }
};

// One 32-bit word of a kernel's arguments. The words follow the arena's and the constants' 64-bit addresses.
struct Argument {
  enum class Kind : uint8_t {
    Extent,        // `extent`
    TensorOffset,  // of tensor `index` in the arena, in units of 16 bytes
    Input,         // word `word` of input port `index`: see PortWord
    Output,
    Report,  // word `word` of FrameState::report_address
  };
  Kind kind = Kind::Extent;
  Dim extent;
  int index = 0, word = 0;
};

// A Parameter port's words are its values.
enum PortWord : uint8_t { kAddressLow, kAddressHigh, kOriginX, kOriginY, kFirstRow, kEndRow, kEncodeSrgb };

struct Launch {
  int kernel = 0;  // equal kernels are shared; -1 for a call that is not a kernel
  Stage stage = Stage::Network;
  std::array<Dim, 3> groups{1, 1, 1};
  std::vector<Argument> arguments;
  // If it runs a routine. The first arguments are then the offsets of its inputs, its outputs and its scratch, and the
  // values of its parameters.
  std::optional<op::Call> call;

  std::string label;    // the name of its main node
  std::string summary;  // what was fused, such as "conv 3x3 64>64 +epilogue +pool"
  Dim flops;            // of the model's convolutions and matrix products, before any rewrite or padding
  Dim bytes;            // that it must read and write

  std::string tuning_key;  // the same for launches that have the same choices; empty if there is no choice
  int tiling_count = 1;    // tiling 0 is the cost model's choice
  std::string tiling;      // the chosen one, in words
};

struct ArenaTensor {
  Dim bytes;
  int first_launch = 0, last_launch = 0;
  std::optional<ValueId> value;  // that it holds after its first launch; none for scratch
  compiler::Storage storage;

  bool is_half() const { return storage.layout == compiler::Layout::Planes; }
};

// The NaNs and infinities at one port in one frame. A program has one of these for each input and then each output,
// after one whose first word says which inputs to count. All are zero between frames.
struct Tally {
  uint32_t count = 0;           // of pixels, or of a buffer's elements
  uint32_t inverted_place = 0;  // ~ of the first: of y << 16 | x in the host's image, or of the element's index
};

// A host's buffer is a raw tensor, which goes through untouched. History was sanitised when it was written.
inline bool is_sanitized(const Port& port, bool is_output) {
  return port.kind == PortKind::Image || (port.is_history && is_output);
}

inline size_t tally_bytes(const Graph& graph) {
  return sizeof(Tally) * (1 + graph.inputs.size() + graph.outputs.size());
}

struct Program {
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  std::vector<ArenaTensor> tensors;
  std::vector<uint8_t> constants;  // weights and other tables, to upload once, at an address aligned to 256
  std::optional<size_t> tallies;   // the watch's tensor, which must be cleared before the first run
};

struct ProgramOptions {
  bool fp32 = false;                   // as if every node had Node::fp32
  std::map<std::string, int> tilings;  // by Launch::tuning_key; past the count means the last
  PortTexels texels;
  bool watch = true, sanitize = true;  // as compiler::PortWatch
};

// Plans and generates; compiles nothing. `graph` should have been through the rewrites.
Program generate_program(const Graph& graph, const Target& target, const ProgramOptions& options = {});

// What each tensor needs at these extents. A layout made for them serves every frame in which no tensor is larger.
// Fails with Unsupported if a tensor is too large for the kernels' 32-bit indices.
std::vector<ArenaRequest> arena_requests(const Program& program, std::span<const int64_t> symbols);

struct PortState {
  uint64_t address = 0;                        // Buffer: its device address, aligned to 4
  std::span<const float> values;               // Parameter
  int32_t origin_x = 0, origin_y = 0;          // Image: the texel that is element (0, 0) of the port's value
  int32_t first_row = 0, end_row = INT32_MAX;  // Image: only these rows of the value are written, or counted
  bool encode_srgb = false;                    // output Image: it is a UNORM view of an sRGB target
};

struct FrameState {
  std::span<const int64_t> symbols;
  uint64_t arena_address = 0, constants_address = 0;  // in the address space of the kernel's language
  std::span<const uint64_t> tensor_byte_offsets;
  std::span<const PortState> inputs, outputs;
  uint64_t report_address = 0;  // of the host's tallies, to which the run's are added
};

inline constexpr size_t kAddressWords = 4;  // before the arguments: the arena's and the constants'

struct Dispatch {
  std::array<uint32_t, 3> groups{};  // skip the launch if one is 0
  uint32_t argument_bytes = 0;       // a multiple of 8
  alignas(8) std::array<uint32_t, 128> arguments{};
};

// Allocates nothing.
Dispatch prepare_dispatch(const Launch& launch, const FrameState& frame);

}  // namespace tensorpass
