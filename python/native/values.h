// Text and arrays, between Python and the kit.
#pragma once

#include <nanobind/ndarray.h>

#include <string_view>

#include "kit/runner.h"
#include "python/native/calls.h"

namespace python {

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// Bytes that are not UTF-8, as a file's name may have, are escaped.
nb::str to_text(std::string_view text);
// A path, as os.fsencode gives it.
inline std::string to_path(const nb::bytes& path) { return {path.c_str(), path.size()}; }

// From a list of (name, shape, array), where the array is of float32 or int32, or is None.
std::vector<kit::HostValue> to_values(const nb::list& values);
// A NumPy array that takes over the value's memory.
nb::object to_array(kit::HostValue value);

}  // namespace python
