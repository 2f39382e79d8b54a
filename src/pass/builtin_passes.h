// The trained passes that are part of the library. examples/training has their recipes.
#pragma once

#include <string>
#include <string_view>

namespace tensorpass {

// A built-in pass's ONNX file, whose metadata has its bindings. An unknown name is InvalidInput.
std::string_view builtin_model(const std::string& path);

}  // namespace tensorpass
