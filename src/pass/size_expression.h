// The sizes that a pass file gives a user's code, such as "(width + 15) / 16".
#pragma once

#include "model/routine.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// A whole number, or text made of numbers, + - * / and brackets, `batch`, `channels`, `height`, `width`, and NAME[AXIS]
// for one of `inputs`. Division rounds down. The result is over the symbols that routine.h describes.
Dim read_size(const Setting& setting, std::span<const RoutineTensor> inputs);

}  // namespace tensorpass
