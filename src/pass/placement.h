// Gives each stage of a pass a back end, once one has been proposed for its networks.
#pragma once

#include <span>
#include <vector>

#include "pass/pass_model.h"

namespace tensorpass {

struct Placement {
  std::vector<BackendKind> stages;
  Externals externals;
  bool has_cuda_code = false;  // a user's CUDA kernel or callback
};

// Every kernel, function and callback of the pass.
std::vector<const Routine*> routines_of(const PassDescription& pass);
bool needs_cuda(const PassDescription& pass);
bool has_network(const PassDescription& pass);

// Networks go on `kind`, unless the pass file or the importer rules that out and another of `listed` will do. Fails
// with Unavailable, giving the reason, if `kind` does not suit the pass.
Placement place_stages(const PassModel& model, BackendKind kind, std::span<const BackendKind> listed);

}  // namespace tensorpass
