// A glTF file in memory with all its data in one buffer, which can be added to and saved as a .glb.
#pragma once

#include <functional>

#include "render/scene/gltf_file.h"

namespace studio {

using render::Json;

class GltfDocument {
 public:
  Json root = {{"asset", {{"version", "2.0"}}}};
  kit::Bytes binary;  // buffers[0]

  // Returns the offset, which is a multiple of 4.
  size_t append(std::span<const std::byte> bytes);

  // The functions that add something return its index in the root's list.
  size_t add(const char* list, Json item);
  size_t add_view(std::span<const std::byte> bytes);
  // Of 1 to 4 or 16 components. A vertex attribute's has the bounds that glTF asks of positions.
  size_t add_floats(std::span<const float> numbers, size_t components, bool vertex_attribute = false);
  size_t add_indices(std::span<const uint32_t> indices);
  size_t add_joints(std::span<const uint16_t> joints);
  size_t add_image(std::span<const std::byte> file, std::string_view mime_type);

  // Sets object.extensions[name], and lists the name in extensionsUsed. References into a list of the root last only
  // until that list is added to.
  void extend(Json& object, const std::string& name, Json value);

  // Calls `visit` with each object that names a range of `binary`: views, and their compressed data.
  void for_each_range(const std::function<void(Json&)>& visit);

  kit::Bytes encode() const;

 private:
  size_t add_accessor(std::span<const std::byte> bytes, size_t target, Json accessor);
};

}  // namespace studio
