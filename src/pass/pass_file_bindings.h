// Reads the [inputs], [outputs] and [frame] tables of a pass file.
#pragma once

#include "model/bindings.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// What `root` leaves out takes its default, so an empty table gives a bare model's bindings.
Bindings read_bindings(const Setting& root, const Model& model);

}  // namespace tensorpass
