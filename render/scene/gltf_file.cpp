// The storage layer of glTF.
#include "render/scene/gltf_file.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/path.h"

namespace render {
namespace {

using kit::refuse;
using ByteSpan = std::span<const std::byte>;

ByteSpan slice(ByteSpan bytes, size_t offset, size_t size, const char* whole) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    refuse("needs {} bytes at offset {}, but {} has only {}: truncated or damaged", size, offset, whole, bytes.size());
  }
  return bytes.subspan(offset, size);
}

uint32_t little_endian(ByteSpan bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= std::to_integer<uint32_t>(bytes[i]) << (8 * i);
  return value;
}

struct Chunks {
  ByteSpan json, binary;
};

Chunks split_glb(ByteSpan file) {
  const auto word = [&](size_t offset) { return little_endian(slice(file, offset, 4, "the file")); };
  if (word(4) != 2) refuse("is binary glTF of version {}, and only 2 is supported", word(4));
  Chunks chunks;
  for (size_t offset = 12; offset < word(8); offset += size_t{8} + word(offset)) {
    const ByteSpan data = slice(file, offset + 8, word(offset), "the file");
    const std::string_view type = kit::as_text(file.subspan(offset + 4, 4));
    if (type == "JSON" && chunks.json.empty()) chunks.json = data;
    if (type.starts_with("BIN") && chunks.binary.empty()) chunks.binary = data;
  }
  return chunks;
}

kit::Bytes decode_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  kit::Bytes bytes;
  uint32_t bits = 0;
  int bit_count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) refuse("its data URI is not valid base64");
    bits = bits << 6 | static_cast<uint32_t>(digit);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes.push_back(static_cast<std::byte>(bits >> bit_count));
  }
  return bytes;
}

// Undoes percent escapes. Some exporters write Windows separators, or leave a percent sign unescaped.
std::string uri_to_path(std::string_view uri) {
  std::string path;
  for (size_t i = 0; i < uri.size(); ++i) {
    uint8_t code = 0;
    const char* digits = uri.data() + i + 1;
    if (uri[i] == '%' && i + 2 < uri.size() && std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      path += static_cast<char>(code);
      i += 2;
    } else {
      path += uri[i] == '\\' ? '/' : uri[i];
    }
  }
  return path;
}

enum ComponentType : uint16_t { kI8 = 5120, kU8, kI16, kU16, kU32 = 5125, kF32 };

size_t component_bytes(size_t type) {
  if (type == kI8 || type == kU8) return 1;
  if (type == kI16 || type == kU16) return 2;
  if (type == kU32 || type == kF32) return 4;
  refuse("{} is not a component type", type);
}

double decode_component(uint32_t bits, size_t type, bool normalized) {
  const auto scaled = [&](double value, double largest) {
    return normalized ? std::max(value / largest, -1.0) : value;
  };
  switch (type) {
    case kI8: return scaled(static_cast<int8_t>(bits), INT8_MAX);
    case kU8: return scaled(bits, UINT8_MAX);
    case kI16: return scaled(static_cast<int16_t>(bits), INT16_MAX);
    case kU16: return scaled(bits, UINT16_MAX);
    case kU32: return scaled(bits, UINT32_MAX);
    default: return std::bit_cast<float>(bits);
  }
}

size_t component_count(const std::string& type) {
  if (type == "SCALAR") return 1;
  if (type == "VEC2" || type == "VEC3" || type == "VEC4") return type.back() - '0';
  refuse("has the type '{}' where a scalar or vector is needed", type);
}

size_t element_count(const Json& object) {
  const size_t count = natural(object.at("count"));
  if (count > kMaxElements) refuse("has {} elements, past the limit of {}", count, kMaxElements);
  return count;
}

}  // namespace

const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

size_t natural(const Json& value) {
  const auto number = value.get<double>();
  if (number < 0 || number > 0x1p40 || number != std::floor(number)) refuse("{} is not a valid index or size", number);
  return static_cast<size_t>(number);
}

size_t natural(const Json& object, const char* key, size_t fallback) {
  return object.contains(key) ? natural(object.at(key)) : fallback;
}

std::string_view describe(const Json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(text.find(' ') + 1, 200);
}

GltfFile::GltfFile(const std::string& path) : path_(path), file_(kit::read_file(path)) {
  try {
    const Chunks chunks = kit::as_text(file_).starts_with("glTF") ? split_glb(file_) : Chunks{file_, {}};
    binary_chunk_ = chunks.binary;
    root_ = Json::parse(kit::as_text(chunks.json));
  } catch (const Json::exception& error) {
    refuse("{}: not a glTF file, or a truncated one\n  {}", path, describe(error));
  } catch (const kit::InputError& error) {
    refuse("{}: {}", path, error.what());
  }
}

kit::Bytes GltfFile::read_uri(const std::string& uri) const {
  if (uri.starts_with("data:")) {
    constexpr std::string_view kMarker = ";base64,";
    const size_t marker = uri.find(kMarker);
    if (marker == std::string::npos) refuse("its data URI is not base64");
    return decode_base64(std::string_view(uri).substr(marker + kMarker.size()));
  }
  if (uri.find("://") != std::string::npos) refuse("refers to '{}', and only files and data URIs are read", uri);
  return kit::read_file(
      tensorpass::utf8_path(tensorpass::native_path(path_).parent_path() / tensorpass::native_path(uri_to_path(uri))));
}

ByteSpan GltfFile::buffer(size_t index) {
  return with("buffers", index, [&](const Json& json) -> ByteSpan {
    if (!json.contains("uri")) return binary_chunk_;
    if (!buffers_.contains(index)) buffers_.emplace(index, read_uri(json.at("uri").get_ref<const std::string&>()));
    return buffers_.at(index);
  });
}

GltfFile::View GltfFile::view(size_t index) {
  return with("bufferViews", index, [&](const Json& json) {
    const ByteSpan whole = buffer(natural(json.at("buffer")));
    const size_t stride = natural(json, "byteStride", 0);
    if (stride > 252) refuse("its stride of {} is past glTF's limit of 252", stride);
    return View{slice(whole, natural(json, "byteOffset", 0), natural(json.at("byteLength")), "its buffer"), stride};
  });
}

std::vector<double> GltfFile::read_numbers(const Json& location, size_t component_type, bool normalized, size_t count,
                                           size_t components) {
  if (count == 0) return {};
  const View source = view(natural(location.at("bufferView")));
  const size_t size = component_bytes(component_type);
  const size_t stride = source.stride != 0 ? source.stride : size * components;
  const ByteSpan bytes = slice(source.bytes, natural(location, "byteOffset", 0),
                               (count - 1) * stride + size * components, "its buffer view");
  std::vector<double> numbers(count * components);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const size_t offset = i / components * stride + i % components * size;
    numbers[i] = decode_component(little_endian(bytes.subspan(offset, size)), component_type, normalized);
  }
  return numbers;
}

GltfFile::Values GltfFile::accessor(size_t index) {
  return with("accessors", index, [&](const Json& json) {
    const size_t type = natural(json.at("componentType"));
    const bool normalized = json.value("normalized", false);
    const size_t count = element_count(json);
    const size_t components = component_count(json.at("type").get<std::string>());
    std::vector<double> numbers = json.contains("bufferView") ? read_numbers(json, type, normalized, count, components)
                                                              : std::vector<double>(count * components);
    if (const Json& sparse = member(json, "sparse"); !sparse.is_null()) {
      const size_t changes = element_count(sparse);
      const Json& indices = sparse.at("indices");
      const std::vector<double> targets =
          read_numbers(indices, natural(indices.at("componentType")), false, changes, 1);
      const std::vector<double> values = read_numbers(sparse.at("values"), type, normalized, changes, components);
      for (size_t i = 0; i < changes; ++i) {
        if (!(targets[i] >= 0 && targets[i] < static_cast<double>(count))) {
          refuse("its sparse index {} is not one of its {} elements", targets[i], count);
        }
        std::copy_n(&values[i * components], components, &numbers[static_cast<size_t>(targets[i]) * components]);
      }
    }
    return Values{components, std::move(numbers)};
  });
}

kit::Image GltfFile::image(size_t index) {
  return with("images", index, [&](const Json& json) {
    if (!json.contains("uri")) return kit::decode_image(view(natural(json.at("bufferView"))).bytes, "its buffer view");
    const auto& uri = json.at("uri").get_ref<const std::string&>();
    return kit::decode_image(read_uri(uri), uri.starts_with("data:") ? "its data URI" : uri);
  });
}

}  // namespace render
