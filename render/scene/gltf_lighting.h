// TP_lighting, the glTF extension that keeps a built-in scene's sun and sky.
#pragma once

#include "render/scene/gltf_file.h"

namespace render {

inline constexpr const char* kLightingExtension = "TP_lighting";

// The default, if `json` is null.
Lighting read_lighting(const Json& json);
Json write_lighting(const Lighting& lighting);

// A glm vector or matrix as an array in its storage order: the inverse of numbers().
template <typename Value>
Json to_numbers(const Value& value) {
  return std::vector<float>(glm::value_ptr(value), glm::value_ptr(value) + sizeof(Value) / sizeof(float));
}

}  // namespace render
