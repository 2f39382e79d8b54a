// Where the parts of a Scene stand in the glTF file that it was read from.
#pragma once

#include <array>
#include <map>

#include "render/scene/scene.h"

namespace render {

class GltfFile;

// From indices in the scene to indices in the file.
struct GltfOrigins {
  struct Part {
    size_t mesh = 0, primitive = 0;
  };

  std::map<uint32_t, size_t> nodes, materials, images;
  std::map<uint32_t, size_t> chains, neural_textures;  // to its DDS images, and to its extension's list
  std::map<uint32_t, Part> primitives;
  std::map<uint32_t, std::array<size_t, 2>> uv_sets;  // by material: the file's sets that became uv0 and uv1
};

// Like read_gltf in formats.h.
Scene read_gltf(GltfFile& file, GltfOrigins& origins);

}  // namespace render
