// Finds a scene by name.
#pragma once

#include "render/scene/scene.h"

namespace render {

// A .gltf or .glb file, or "builtin:courtyard" with an optional ":SEED". Throws kit::InputError.
Scene load_scene(const std::string& name);

}  // namespace render
