// A pass as it was read, and the graphs that back ends make of it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "pass/backend_kind.h"
#include "pass/pass_file.h"

namespace tensorpass {

// The back end of each stage that is a network in another runtime, by the stage's index.
using Externals = std::map<size_t, BackendKind>;

// Immutable and thread-safe. Each graph is made when it is first asked for.
class PassModel {
 public:
  explicit PassModel(PassDescription description);

  const PassDescription& description() const { return description_; }
  // The host's ports, which come first among a graph's.
  const std::vector<PortInfo>& inputs() const { return inputs_; }
  const std::vector<PortInfo>& outputs() const { return outputs_; }
  bool has_history() const;
  bool has_zoom() const;
  bool uses_jitter() const;

  // After the rewrites, and without the pass's own precision, which a host may overrule. Fails with Unsupported if the
  // importer or another runtime does.
  const Graph& graph(const Externals& externals = {}) const;
  // The stages whose networks the importer refuses, each on `kind`.
  Externals not_compiled(BackendKind kind) const;
  // For its ports: graph(), or else one in which `cpu` has what cannot be compiled.
  const Graph& signature() const;
  // Of signature().
  const std::vector<ValueId>& layers() const;

 private:
  PassDescription description_;
  std::vector<PortInfo> inputs_, outputs_;
  mutable std::mutex mutex_;
  mutable std::map<Externals, Lazy<Graph>> graphs_;
  Lazy<std::vector<size_t>> not_compiled_;
  Lazy<std::vector<ValueId>> layers_;
};

// Whether an unbound port is given the frame's jitter.
inline bool takes_jitter(const PortInfo& port) {
  return port.kind == PortKind::Parameter && port.channels == 2 && port.name == "jitter";
}

}  // namespace tensorpass
