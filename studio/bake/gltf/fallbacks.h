// Shrinks the images that only readers without compressed textures still need.
#pragma once

#include "studio/bake/gltf/writer.h"

namespace studio {

// Of the images that the scene draws only through mip chains or neural textures. Returns how many it changed.
size_t shrink_fallbacks(GltfWriter& writer);

}  // namespace studio
