// What the commands' options have in common.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "apps/command_line.h"

namespace app {

// How a pass is compiled, and how a command reports.
struct PassOptions {
  std::string backends = "auto";
  std::string precision;  // "fp16", "fp32", or empty for the pass's own
  std::string device;     // part of its name
  uint64_t memory_budget_bytes = 0;
  bool tune = false;
  bool no_wgmma = false;
  bool json = false;
  bool quiet = false;
  bool verbose = false;
};

struct Size {
  uint32_t width = 0, height = 0;
};

// From "1920x1080". This and parse_named_path throw kit::InputError.
Size parse_size(std::string_view text);

struct NamedPath {
  std::string name;  // empty if none was given
  std::string path;
};

// From "[NAME=]PATH", where NAME is one of `names`. Any other '=' is part of a path that exists or names its folder.
NamedPath parse_named_path(const std::string& text, std::span<const std::string> names);

// These declare the options that several commands share.
void add_pass_path(Command& command, std::string& path);
void add_inputs(Command& command, std::vector<std::string>& inputs);
void add_size(Command& command, Size& size, const char* help);
void add_precision_and_json(Command& command, PassOptions& options);
void add_backends(Command& command, PassOptions& options);
void add_device(Command& command, PassOptions& options);
void add_verbosity(Command& command, PassOptions& options);
// All but --backend, and --json only if there are results to print.
void add_pass_options(Command& command, PassOptions& options, bool has_results = true);

}  // namespace app
