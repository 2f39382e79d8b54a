// Mends the slips in a glTF file that our reader forgives and other programs do not.
#pragma once

#include "render/scene/gltf_file.h"

namespace studio {

// `root` has the accessors of `file`. A valid document that has a scene stays as it is.
void mend(render::Json& root, render::GltfFile& file);

}  // namespace studio
