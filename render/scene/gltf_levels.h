// Reads levels of detail and proxies: TP_lod, which docs/lod.md specifies, or else MSFT_lod.
#pragma once

#include "render/scene/gltf_mesh.h"

namespace render {

inline constexpr const char* kLodExtension = "TP_lod";
inline constexpr size_t kLodVersion = 1;

// Half the diagonal of the primitives' box.
float model_radius(const Scene& scene, std::span<const uint32_t> primitives);
// The share of a 1920x1080 screen that a disc of that radius covers when the error is one pixel.
float coverage_from_error(float error, float radius);

// For a scene whose nodes, meshes and skins have been read.
void read_levels(GltfFile& file, MeshReader& meshes, const GltfOrigins& origins, Scene& scene);

}  // namespace render
