// Runs a pass's own plan outside any frame, one launch at a time, and reads back what each launch stores.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "pass/build.h"

namespace tensorpass {

using SharedTensor = std::shared_ptr<const Tensor>;

struct StoredValue {
  SharedTensor tensor;
  bool is_half = false;
};

// The build's graph with the nodes of these names kept in fp32.
Graph with_fp32_nodes(const Build& build, const std::set<std::string>& names);

// Nothing is added to the graph and nothing fused is taken apart. It differs from a frame only in that images are read
// and written as buffers, and are not sanitised. A launch that does harm fails with LaunchFault.
class PlanRun {
 public:
  // The platform and the build must outlive it.
  PlanRun(const Platform& platform, const Build& build, const std::set<std::string>& fp32_nodes = {});

  // What the run is to be compared with. It is the run's own graph, unless another runtime has the networks and the
  // importer knows them too; then only the outputs are shared.
  const Graph& reference() const { return *reference_; }
  Symbols symbols() const { return symbols_; }
  const SharedTensor& input(size_t port) const { return inputs_[port]; }

  // One tensor for each port, those of history too.
  void start(std::vector<Tensor> inputs, Symbols symbols);
  void restart();

  // Runs as far as the launch that stores a value of reference(), if one does. Each is given once, in rising order.
  std::optional<StoredValue> take(ValueId value);
  // Runs to the end.
  const SharedTensor& output(size_t port);

 private:
  void allocate();
  void step(bool keep_values);
  StoredValue download(size_t tensor) const;

  const Platform& platform_;
  Graph graph_;
  const Graph* reference_;
  bool shares_values_ = false;
  std::unique_ptr<Backend> backend_;  // null if there is no device

  std::vector<int64_t> symbols_;
  std::unique_ptr<Workspace> workspace_;
  std::vector<DeviceBuffer> buffers_;  // of the inputs, then the outputs
  DeviceBuffer staging_;
  PortStates states_;
  std::map<ValueId, size_t> tensor_of_;  // the lossier one, if a value is stored twice

  std::vector<SharedTensor> inputs_, outputs_;
  size_t next_launch_ = 0;
  std::map<ValueId, StoredValue> waiting_;
};

}  // namespace tensorpass
