// Turns a whole scene into glTF.
#pragma once

#include "studio/bake/gltf/document.h"

namespace studio {

// For scenes that were not read from glTF. Levels of detail and compressed textures are left to their own writers.
GltfDocument export_scene(const render::Scene& scene);

}  // namespace studio
