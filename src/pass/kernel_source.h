// Reads a user's kernel or function into one text.
#pragma once

#include "model/routine.h"
#include "pass/pass_files.h"

namespace tensorpass {

// Sets the routine's `source` and `files` from the file that its `name` gives. Includes are put in place, and #line
// directives keep each line's origin.
void read_kernel_source(PassFiles& files, Routine& routine);

}  // namespace tensorpass
