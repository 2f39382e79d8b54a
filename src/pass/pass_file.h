// Reads a pass: a TOML pass file, an ONNX file whose bindings are in its metadata or are inferred, or a package.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/stages.h"
#include "pass/pass_files.h"

namespace tensorpass {

// Makes a tensor a Buffer port of the same name, whatever the pass says, so that its values go through untouched.
struct RawTensor {
  std::string name;  // of the tensor, or of the image that is bound to it; if empty, the first input or output
  Extents shape;     // for an input: fixes its shape, unless this is empty
};

struct PassOverrides {
  std::vector<RawTensor> raw_inputs, raw_outputs;  // of the first stage, and of the last
  std::optional<std::string_view> contents;        // the file's bytes; if given, the file is not read
};

struct PassDescription {
  std::string path;
  std::vector<PassStage> stages;
  bool fp32 = false;                    // the pass asks for fp32 throughout
  std::vector<std::string> fp32_nodes;  // or for these nodes; in a chain, as "stage/node"

  // What it takes to read the pass again.
  PassFiles files;
  std::vector<RawTensor> raw_inputs, raw_outputs;
  std::optional<std::string> text;   // of a pass file that came from memory
  std::vector<std::string> exposed;  // layers that are Buffer outputs too, after the pass's own
};

// Otherwise it is a model.
bool is_pass_file(const std::string& path);

// Fails with InvalidInput, naming the file and the line.
PassDescription read_pass(const std::string& path, const PassOverrides& overrides = {});
// Reads what `pass` was read from. Notes each file in `files`, even if it fails.
PassDescription read_pass_again(const PassDescription& pass, PassFiles& files);
// A package that reads back as `pass`, and has no kernels yet.
PackageEntries pack_pass(const PassDescription& pass, bool fp32);

// lower_pass with the precision of stages and nodes marked, and the pass's path in any error.
Graph lower_pass(const PassDescription& pass, std::span<const ExternalNetwork> externals = {});

// A commented pass file that reads back as `pass`, given that the file will be saved at `destination`. Fails with
// InvalidInput unless the pass is one network.
std::string write_pass_file(const PassDescription& pass, const std::string& destination);

// As a TOML string.
std::string in_quotes(std::string_view text);

}  // namespace tensorpass
