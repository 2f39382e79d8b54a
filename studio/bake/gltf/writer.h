// Finds the parts of a Scene in a glTF document, and writes those that it lacks.
#pragma once

#include "render/scene/gltf_origins.h"
#include "studio/bake/gltf/document.h"

namespace studio {

// What the scene was read from stays in the document as it is, with all that the reader does not understand. So the
// scene's lists may have grown since, but a change to an item that has an origin is not written.
class GltfWriter {
 public:
  // The first two must outlive this.
  GltfWriter(const render::Scene& scene, GltfDocument& document, render::GltfOrigins origins);

  const render::Scene& scene() const { return scene_; }
  GltfDocument& document() { return document_; }
  // It grows as items are written.
  const render::GltfOrigins& origins() const { return origins_; }

  // These take an index in the scene and give one in the document. A new item is written once, with all that it uses.
  size_t material(uint32_t index);
  size_t image(uint32_t index);  // a new one as PNG

  // An item for a mesh's "primitives", with the vertices that its indices name. Their data is written once.
  Json primitive(uint32_t index);
  // Adds a mesh of those primitives.
  size_t add_mesh(std::span<const uint32_t> primitives, const std::string& name);

 private:
  Json texture_use(const render::Texture& texture);
  size_t add_once(const char* list, Json item);

  const render::Scene& scene_;
  GltfDocument& document_;
  render::GltfOrigins origins_;
  std::map<uint32_t, Json> primitives_;
};

}  // namespace studio
