// Writes a primitive's vertices and indices in the form that glTF asks for.
#pragma once

#include "studio/bake/gltf/document.h"

namespace studio {

// Gives "attributes", "indices" and "targets". `uv_sets` has, for each of the file's sets of coordinates, the vertex's
// set to write there.
Json write_geometry(const render::Scene& scene, const render::Primitive& primitive, std::span<const uint32_t> uv_sets,
                    GltfDocument& document);

}  // namespace studio
