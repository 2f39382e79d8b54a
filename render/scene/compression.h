// Decodes the compressed geometry that glTF files carry: meshopt buffer views and Draco meshes.
#pragma once

#include <map>

#include "kit/files/file.h"

namespace render {

// `mode` and `filter` are the names in EXT_meshopt_compression and KHR_meshopt_compression.
kit::Bytes decode_meshopt(std::span<const std::byte> bytes, size_t count, size_t stride, std::string_view mode,
                          std::string_view filter);

// Elements, one after another. Doubles hold every component type exactly.
struct Values {
  size_t components = 1;
  std::vector<double> numbers;

  size_t count() const { return numbers.size() / components; }
};

struct DracoMesh {
  struct Attribute {
    Values values;
    bool integers = false;  // which are left unscaled
  };

  std::vector<double> indices;             // of triangles
  std::map<size_t, Attribute> attributes;  // by unique id
};

// Refuses a mesh of more than `max_numbers` indices and components.
DracoMesh decode_draco(std::span<const std::byte> bytes, size_t max_numbers);

}  // namespace render
