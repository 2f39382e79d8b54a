// The trained passes that are part of the library. examples/training has their recipes.
#pragma once

#include <string>
#include <string_view>

namespace tensorpass {

// Whether the path is "builtin:NAME", for any NAME.
inline bool is_builtin(std::string_view path) { return path.starts_with("builtin:"); }

// Its ONNX file, whose metadata has its bindings. An unknown name is InvalidInput.
std::string_view builtin_model(const std::string& path);

}  // namespace tensorpass
