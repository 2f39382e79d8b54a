// Adds to a glTF document, and encodes it as a .glb.
#include "studio/bake/gltf/document.h"

#include <algorithm>
#include <bit>

namespace studio {
namespace {

static_assert(std::endian::native == std::endian::little, "glTF's numbers are copied as they are");

enum GlCode : uint16_t {
  kGlUnsignedShort = 5123,
  kGlUnsignedInt = 5125,
  kGlFloat = 5126,
  kGlVertices = 34962,
  kGlIndices = 34963
};

size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

void append_bytes(kit::Bytes& file, std::span<const std::byte> bytes) {
  file.insert(file.end(), bytes.begin(), bytes.end());
}

void append_header(kit::Bytes& file, std::initializer_list<size_t> words) {
  for (const size_t word : words) {
    const auto narrow = static_cast<uint32_t>(word);
    append_bytes(file, std::as_bytes(std::span(&narrow, 1)));
  }
}

}  // namespace

size_t GltfDocument::add(const char* list, Json item) {
  Json& items = root[list];
  items.push_back(std::move(item));
  return items.size() - 1;
}

size_t GltfDocument::append(std::span<const std::byte> bytes) {
  const size_t offset = padded(binary.size());
  binary.resize(offset);
  append_bytes(binary, bytes);
  return offset;
}

size_t GltfDocument::add_view(std::span<const std::byte> bytes) {
  return add("bufferViews", {{"buffer", 0}, {"byteOffset", append(bytes)}, {"byteLength", bytes.size()}});
}

size_t GltfDocument::add_accessor(std::span<const std::byte> bytes, size_t target, Json accessor) {
  accessor["bufferView"] = add_view(bytes);
  if (target != 0) root["bufferViews"].back()["target"] = target;
  return add("accessors", std::move(accessor));
}

size_t GltfDocument::add_floats(std::span<const float> numbers, size_t components, bool vertex_attribute) {
  const std::string type = components == 1 ? "SCALAR" : components == 16 ? "MAT4" : fmt::format("VEC{}", components);
  Json accessor{{"componentType", kGlFloat}, {"type", type}, {"count", numbers.size() / components}};
  if (components == 1 || (vertex_attribute && components == 3)) {
    std::vector<float> low(numbers.begin(), numbers.begin() + static_cast<ptrdiff_t>(components)), high = low;
    for (size_t i = 0; i < numbers.size(); ++i) {
      low[i % components] = std::min(low[i % components], numbers[i]);
      high[i % components] = std::max(high[i % components], numbers[i]);
    }
    accessor["min"] = low;
    accessor["max"] = high;
  }
  return add_accessor(std::as_bytes(numbers), vertex_attribute ? kGlVertices : 0, std::move(accessor));
}

size_t GltfDocument::add_indices(std::span<const uint32_t> indices) {
  Json accessor{{"componentType", kGlUnsignedInt}, {"type", "SCALAR"}, {"count", indices.size()}};
  // The largest value of a type restarts a strip, so glTF forbids it.
  if (std::ranges::max(indices) >= UINT16_MAX) return add_accessor(std::as_bytes(indices), kGlIndices, accessor);
  std::vector<uint16_t> narrow;
  for (const uint32_t index : indices) narrow.push_back(static_cast<uint16_t>(index));
  accessor["componentType"] = kGlUnsignedShort;
  return add_accessor(std::as_bytes(std::span(narrow)), kGlIndices, accessor);
}

size_t GltfDocument::add_joints(std::span<const uint16_t> joints) {
  return add_accessor(std::as_bytes(joints), kGlVertices,
                      {{"componentType", kGlUnsignedShort}, {"type", "VEC4"}, {"count", joints.size() / 4}});
}

size_t GltfDocument::add_image(std::span<const std::byte> file, std::string_view mime_type) {
  return add("images", {{"bufferView", add_view(file)}, {"mimeType", mime_type}});
}

void GltfDocument::extend(Json& object, const std::string& name, Json value) {
  object["extensions"][name] = std::move(value);
  Json& used = root["extensionsUsed"];
  if (std::find(used.begin(), used.end(), name) == used.end()) used.push_back(name);
}

void GltfDocument::for_each_range(const std::function<void(Json&)>& visit) {
  if (!root.contains("bufferViews")) return;
  for (Json& view : root["bufferViews"]) {
    if (render::member(view, "buffer") == 0) visit(view);
    for (const char* name : render::kMeshoptExtensions) {
      if (!render::extension(view, name).is_null()) visit(view["extensions"][name]);
    }
  }
}

kit::Bytes GltfDocument::encode() const {
  constexpr size_t kMagic = 0x46546C67, kJsonChunk = 0x4E4F534A, kBinaryChunk = 0x004E4942;
  Json whole = root;
  if (!binary.empty()) whole["buffers"][0]["byteLength"] = binary.size();
  // Names from OBJ files may be in any encoding.
  std::string text = whole.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize(padded(text.size()), ' ');
  const size_t size = 20 + text.size() + (binary.empty() ? 0 : 8 + padded(binary.size()));
  if (size > UINT32_MAX) kit::refuse("needs {} bytes, and a .glb holds 4 GiB at most\n  bake it in parts", size);

  kit::Bytes file;
  file.reserve(size);
  append_header(file, {kMagic, 2, size, text.size(), kJsonChunk});
  append_bytes(file, std::as_bytes(std::span(text)));
  if (binary.empty()) return file;
  append_header(file, {padded(binary.size()), kBinaryChunk});
  append_bytes(file, binary);
  file.resize(size);
  return file;
}

}  // namespace studio
