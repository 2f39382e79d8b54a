// Lets a caller take a pass's tensors as they are, with no binding.
#pragma once

#include "pass/pass_file.h"

namespace tensorpass {

// Applies PassDescription::raw_inputs and raw_outputs. Fails with InvalidInput on a name or a shape that does not fit.
void make_tensors_raw(PassDescription& pass);

}  // namespace tensorpass
