// Lowers a pass description on demand.
#include "pass/pass_model.h"

#include "model/rewrites/rewrites.h"

namespace tensorpass {

PassModel::PassModel(PassDescription description)
    : description_(std::move(description)),
      inputs_(input_ports(description_.bindings)),
      outputs_(output_ports(description_.bindings)) {}

const Graph& PassModel::graph() const {
  return graph_.get([&] {
    PassDescription unmarked = description_;
    unmarked.fp32 = false;
    return simplify(lower_pass(unmarked));
  });
}

const CpuNetwork& PassModel::cpu_network() const {
  return cpu_network_.get([&] { return CpuNetwork(description_.model, description_.bindings); });
}

Signature PassModel::signature() const {
  try {
    return {graph(), graph()};
  } catch (const Error& unsupported) {
    if (unsupported.code() != ErrorCode::Unsupported) throw;
    try {
      return cpu_network().signature();
    } catch (const Error& error) {
      fail(ErrorCode::Unsupported, "{}\n  nor can the cpu back end run it: {}", unsupported.what(), error.what());
    }
  }
}

}  // namespace tensorpass
