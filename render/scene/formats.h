// The scene formats behind load.h. `path` locates the files that `file` names. Errors give the cause alone, and the
// caller still has to call finish_reading.
#pragma once

#include "render/scene/scene.h"

namespace render {

bool is_gltf(const std::string& path, std::string_view file);

Scene read_gltf(const std::string& path, std::span<const std::byte> file);
Scene read_obj(const std::string& path, std::string_view file);
Scene read_ply(const std::string& path, std::string_view file);

}  // namespace render
