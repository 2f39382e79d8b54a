// Packs a glTF file, and the files that it names, into one document.
#pragma once

#include "studio/bake/gltf/document.h"

namespace studio {

// Every list keeps its order, but for the buffers, which are joined. What cannot be carried is added to `warnings`.
// Slips that the reader forgives and other programs do not are mended: the case of keywords, missing bounds, empty
// lists, and images of the wrong declared type.
GltfDocument import_gltf(render::GltfFile& file, std::vector<std::string>& warnings);

}  // namespace studio
