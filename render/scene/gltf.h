// Reads glTF 2.0.
#pragma once

#include "render/scene/scene.h"

namespace render {

// The file's default scene, with its first camera. JSON or binary is told from the content. Throws kit::InputError.
Scene load_gltf(const std::string& path);

}  // namespace render
