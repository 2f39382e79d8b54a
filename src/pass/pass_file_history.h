// Reads the keys of an input that looks back at earlier frames.
#pragma once

#include "model/bindings.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// The name of the image of motion vectors, or a table.
Warp read_warp(const Setting& setting);

// 2 for "color@-2", and 0 for a name with no such ending.
int read_age(const Setting& image);

// A whole number, or one over a whole number.
Zoom read_zoom(const Setting& setting);

// For a tensor of fixed extents that is read as history: its zoom, if it is a picture of the model's own frame.
std::optional<Zoom> zoom_between(const std::array<int64_t, 2>& frame, const std::array<int64_t, 2>& tensor);

}  // namespace tensorpass
