// The storage layer of glTF: the JSON, and the bytes behind its URIs, buffer views and accessors, all bounds-checked.
#pragma once

#include <nlohmann/json.hpp>

#include <map>

#include "kit/files/image.h"

namespace render {

using Json = nlohmann::json;

// The most elements in one accessor, and the most vertices in one scene.
inline constexpr size_t kMaxElements = size_t{1} << 26;

// `object`'s member, or null if there is none.
const Json& member(const Json& object, const char* key);
// A whole number that is not negative: an index, a count or an offset.
size_t natural(const Json& value);
size_t natural(const Json& object, const char* key, size_t fallback);

// A JSON library error's text, without its code.
std::string_view describe(const Json::exception& error);

class GltfFile {
 public:
  explicit GltfFile(const std::string& path);

  const Json& root() const { return root_; }

  // Calls `read` with that item of the top-level array `list`, and names the item in any error.
  template <typename Read>
  auto with(const char* list, size_t index, Read read) const {
    const Json& items = member(root_, list);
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

  // An accessor's elements, one after another. Doubles hold every component type exactly.
  struct Values {
    size_t components = 1;
    std::vector<double> numbers;

    size_t count() const { return numbers.size() / components; }
  };

  Values accessor(size_t index);
  kit::Image image(size_t index);

 private:
  struct View {
    std::span<const std::byte> bytes;
    size_t stride = 0;  // 0 if the elements are packed
  };

  kit::Bytes read_uri(const std::string& uri) const;
  std::span<const std::byte> buffer(size_t index);
  View view(size_t index);
  std::vector<double> read_numbers(const Json& location, size_t component_type, bool normalized, size_t count,
                                   size_t components);

  std::string path_;
  kit::Bytes file_;
  std::span<const std::byte> binary_chunk_;
  Json root_;
  std::map<size_t, kit::Bytes> buffers_;
};

}  // namespace render
