// Opens a scene for baking: as a Scene to work on, and as the glTF document that the results are added to.
#pragma once

#include "render/scene/gltf_origins.h"
#include "studio/bake/gltf/document.h"

namespace studio {

struct BakeSource {
  GltfDocument document;
  render::Scene scene;  // as read from the document, with every warning
  render::GltfOrigins origins;
  bool was_baked = false;  // what an earlier bake added has been taken out
};

// These take what those of render/scene/load.h take, and throw as they do.
BakeSource open_source(const std::string& name);
BakeSource decode_source(std::span<const std::byte> file, const std::string& path);

}  // namespace studio
