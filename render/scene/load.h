// Finds a scene by name.
#pragma once

#include "render/scene/scene.h"

namespace render {

// A glTF, OBJ or PLY file, or "builtin:courtyard" or "builtin:clutter" with an optional ":SEED". Throws
// kit::InputError.
Scene load_scene(const std::string& name);

bool is_builtin_scene(std::string_view name);

// `path` labels errors and locates the files that this one names. Only OBJ needs its extension.
Scene decode_scene(std::span<const std::byte> file, const std::string& path);

}  // namespace render
