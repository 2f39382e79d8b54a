// The storage layer of glTF: the JSON, and the bytes behind its URIs, buffer views and accessors, all bounds-checked.
#pragma once

#include <glm/gtc/type_ptr.hpp>
#include <nlohmann/json.hpp>

#include "render/scene/compression.h"
#include "render/scene/reading.h"

namespace render {

using Json = nlohmann::json;

inline constexpr std::array kMeshoptExtensions{"KHR_meshopt_compression", "EXT_meshopt_compression"};

// `object`'s member, or null if there is none.
const Json& member(const Json& object, const char* key);
const Json& extension(const Json& object, const char* name);
// A whole number that is not negative: an index, a count or an offset.
size_t natural(const Json& value);
size_t natural(const Json& object, const char* key, size_t fallback);
float number(const Json& object, const char* key, float fallback);
std::string text(const Json& object, const char* key, const char* fallback = "");
// In lower case.
std::string keyword(const Json& object, const char* key, const char* fallback = "");

// A glm vector or matrix from an array of numbers in its storage order.
template <typename Value>
Value numbers(const Json& object, const char* key, Value value) {
  constexpr size_t kCount = sizeof(Value) / sizeof(float);
  if (!object.contains(key)) return value;
  const Json& array = object.at(key);
  if (!array.is_array() || array.size() != kCount) kit::refuse("'{}' is not {} numbers", key, kCount);
  for (size_t i = 0; i < kCount; ++i) glm::value_ptr(value)[i] = checked_float(array[i].get<double>());
  return value;
}

// A JSON library error's text, without its code.
std::string_view describe(const Json::exception& error);

// Calls `read` with that item of `parent`'s array `list`, and names the item in any error.
template <typename Read>
auto with_item(const Json& parent, const char* list, size_t index, Read read) {
  const Json& items = member(parent, list);
  if (!items.is_array() || index >= items.size()) kit::refuse("{}[{}] does not exist", list, index);
  try {
    if (!items[index].is_object()) kit::refuse("is not an object");
    return read(items[index]);
  } catch (const Json::exception& error) {
    kit::refuse("{}[{}]: {}", list, index, describe(error));
  } catch (const kit::InputError& error) {
    kit::refuse("{}[{}]: {}", list, index, error.what());
  }
}

class GltfFile {
 public:
  // `file` must outlive this.
  GltfFile(std::string path, std::span<const std::byte> file);

  const Json& root() const { return root_; }

  template <typename Read>
  auto with(const char* list, size_t index, Read read) const {
    return with_item(root_, list, index, read);
  }

  std::span<const std::byte> buffer(size_t index);
  // Of an object that has "buffer", "byteOffset" and "byteLength".
  std::span<const std::byte> buffer_range(const Json& range);
  // The file of an item of "images".
  std::span<const std::byte> image_bytes(const Json& image);

  Values accessor(size_t index);
  // Refuses elements of another size, and numbers that are not in range.
  std::vector<float> floats(size_t accessor, size_t components);
  kit::Image image(size_t index);
  std::span<const std::byte> view_bytes(size_t index) { return view(index).bytes; }

  // A primitive's KHR_draco_mesh_compression, with each attribute scaled as its accessor says.
  struct Decoded {
    std::vector<double> indices;
    std::map<std::string, Values> attributes;
  };
  Decoded draco(const Json& compression, const Json& accessors);

  // Counts numbers that are decoded or copied, and refuses far more than the files' bytes account for. Zero-filled
  // accessors, compression and shared data would otherwise let a tiny file take all memory.
  void spend(size_t count);

 private:
  struct View {
    std::span<const std::byte> bytes;
    size_t stride = 0;  // 0 if the elements are packed
  };

  const kit::Bytes& read_uri(const std::string& uri);
  std::span<const std::byte> decompress(size_t view, const Json& compression);
  View view(size_t index);
  std::vector<double> read_numbers(const Json& location, size_t component_type, bool normalized, size_t count,
                                   size_t components);
  void apply_sparse(const Json& sparse, size_t component_type, bool normalized, Values& values);

  std::string path_;
  std::span<const std::byte> binary_chunk_;
  Json root_;
  size_t allowance_;
  std::map<std::string, kit::Bytes> files_;  // by path, or by data URI
  std::map<size_t, std::span<const std::byte>> buffers_;
  std::map<size_t, kit::Bytes> decompressed_;  // by buffer view
};

}  // namespace render
