// Scenes that render to arrays.
#pragma once

#include "python/native/calls.h"

namespace python {

void bind_rendering(nb::module_& module);

}  // namespace python
