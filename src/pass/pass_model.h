// A pass as it was read, and the graphs that back ends make of it.
#pragma once

#include <string>
#include <vector>

#include "backends/onnxruntime/cpu_network.h"
#include "base/lazy.h"
#include "pass/pass_file.h"

namespace tensorpass {

// Immutable and thread-safe. Each graph is made when it is first asked for.
class PassModel {
 public:
  explicit PassModel(PassDescription description);

  const PassDescription& description() const { return description_; }
  const std::vector<PortInfo>& inputs() const { return inputs_; }
  const std::vector<PortInfo>& outputs() const { return outputs_; }

  // After the rewrites, and without the pass's own precision, which a host may overrule. Fails with Unsupported if the
  // importer does.
  const Graph& graph() const;
  const CpuNetwork& cpu_network() const;
  // From graph(), or else from cpu_network().
  Signature signature() const;

 private:
  PassDescription description_;
  std::vector<PortInfo> inputs_, outputs_;
  Lazy<Graph> graph_;
  Lazy<CpuNetwork> cpu_network_;
};

}  // namespace tensorpass
