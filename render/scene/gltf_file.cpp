// The storage layer of glTF.
#include "render/scene/gltf_file.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/spelling.h"
#include "kit/files/json.h"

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

kit::Bytes decode_base64(std::string_view digits) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  kit::Bytes bytes;
  uint32_t bits = 0;
  int bit_count = 0;
  for (const char letter : digits.substr(0, digits.find('='))) {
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

// Undoes percent escapes. Some exporters leave a percent sign unescaped.
std::string unescape(std::string_view uri) {
  std::string path;
  for (size_t i = 0; i < uri.size(); ++i) {
    uint8_t code = 0;
    const char* digits = uri.data() + i + 1;
    if (uri[i] == '%' && i + 2 < uri.size() && std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      path += static_cast<char>(code);
      i += 2;
    } else {
      path += uri[i];
    }
  }
  return path;
}

kit::Bytes decode_data_uri(std::string_view uri) {
  const size_t comma = uri.find(',');
  if (comma == std::string_view::npos) refuse("its data URI has no data");
  const std::string data = unescape(uri.substr(comma + 1));
  if (uri.substr(0, comma).ends_with(";base64")) return decode_base64(data);
  const ByteSpan bytes = std::as_bytes(std::span(data));
  return {bytes.begin(), bytes.end()};
}

enum ComponentType : uint16_t { kI8 = 5120, kU8, kI16, kU16, kU32 = 5125, kF32 };

size_t component_bytes(size_t type) {
  if (type == kI8 || type == kU8) return 1;
  if (type == kI16 || type == kU16) return 2;
  if (type == kU32 || type == kF32) return 4;
  refuse("{} is not a component type", type);
}

double decode_component(uint32_t bits, size_t type) {
  if (type == kI8) return static_cast<int8_t>(bits);
  if (type == kI16) return static_cast<int16_t>(bits);
  return type == kF32 ? static_cast<double>(std::bit_cast<float>(bits)) : bits;
}

// From an integer type's range to 0..1 or -1..1.
void normalize(std::vector<double>& numbers, size_t type) {
  if (type == kF32) return;
  const int bits = 8 * static_cast<int>(component_bytes(type)) - (type == kI8 || type == kI16 ? 1 : 0);
  const double largest = std::ldexp(1.0, bits) - 1;
  for (double& number : numbers) number = std::max(number / largest, -1.0);
}

size_t component_count(const std::string& type) {
  if (type == "scalar") return 1;
  if (type == "vec2" || type == "vec3" || type == "vec4") return type.back() - '0';
  if (type == "mat4") return 16;
  refuse("has the type {:?} where a scalar, a vector or MAT4 is needed", type);
}

size_t element_count(const Json& object) {
  const size_t count = natural(object.at("count"));
  if (count > limits::kSceneElements) refuse("has {} elements, past the limit of {}", count, limits::kSceneElements);
  return count;
}

}  // namespace

const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

const Json& extension(const Json& object, const char* name) { return member(member(object, "extensions"), name); }

size_t natural(const Json& value) {
  const auto number = value.get<double>();
  if (number < 0 || number > 0x1p40 || number != std::floor(number)) refuse("{} is not a valid index or size", number);
  return static_cast<size_t>(number);
}

size_t natural(const Json& object, const char* key, size_t fallback) {
  return object.contains(key) ? natural(object.at(key)) : fallback;
}

float number(const Json& object, const char* key, float fallback) {
  return object.contains(key) ? checked_float(object.at(key).get<double>()) : fallback;
}

std::string text(const Json& object, const char* key, const char* fallback) {
  const Json& value = member(object, key);
  return value.is_null() ? fallback : value.get<std::string>();
}

std::string keyword(const Json& object, const char* key, const char* fallback) {
  return tensorpass::ascii_lowercase(text(object, key, fallback));
}

std::string_view describe(const Json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1, 200);
}

GltfFile::GltfFile(std::string path, ByteSpan file)
    : path_(std::move(path)), allowance_(limits::kSceneNumbers + limits::kSceneNumbersPerByte * file.size()) {
  const Chunks chunks = kit::as_text(file).starts_with("glTF") ? split_glb(file) : Chunks{file, {}};
  binary_chunk_ = chunks.binary;
  try {
    root_ = Json::parse(kit::tidy_json(chunks.json));
  } catch (const Json::exception& error) {
    refuse("not a glTF file, or a truncated one\n  {}", describe(error));
  }
}

void GltfFile::spend(size_t count) {
  if (count > allowance_) {
    refuse("is past the limit of {} numbers, and {} more for each byte of its files", limits::kSceneNumbers,
           limits::kSceneNumbersPerByte);
  }
  allowance_ -= count;
}

const kit::Bytes& GltfFile::read_uri(const std::string& uri) {
  const bool is_data = uri.starts_with("data:");
  if (!is_data && uri.find("://") != std::string::npos) {
    refuse("refers to {:?}, and only files and data URIs are read", uri);
  }
  std::string name = is_data ? uri : path_beside(path_, unescape(kit::path_from_json(uri)));
  if (!is_data) {
    // Some exporters do not escape names at all.
    const std::string literal = path_beside(path_, uri);
    name = canonical_file(name).value_or(canonical_file(literal).value_or(name));
  }
  if (const auto found = files_.find(name); found != files_.end()) return found->second;
  kit::Bytes bytes = is_data ? decode_data_uri(uri) : kit::read_file(name);
  if (!is_data) allowance_ += limits::kSceneNumbersPerByte * bytes.size();
  return files_[std::move(name)] = std::move(bytes);
}

ByteSpan GltfFile::buffer(size_t index) {
  if (!buffers_.contains(index)) {
    const ByteSpan whole = with("buffers", index, [&](const Json& json) -> ByteSpan {
      if (json.contains("uri")) return read_uri(text(json, "uri"));
      if (index != 0 || binary_chunk_.empty()) refuse("has no data");
      return binary_chunk_;
    });
    buffers_[index] = whole;
  }
  return buffers_[index];
}

ByteSpan GltfFile::buffer_range(const Json& range) {
  return slice(buffer(natural(range.at("buffer"))), natural(range, "byteOffset", 0), natural(range.at("byteLength")),
               "its buffer");
}

ByteSpan GltfFile::decompress(size_t view, const Json& compression) {
  if (const auto found = decompressed_.find(view); found != decompressed_.end()) return found->second;
  const ByteSpan packed = buffer_range(compression);
  const size_t count = element_count(compression);
  const size_t stride = natural(compression.at("byteStride"));
  check_limit(stride, 256, "bytes in an element");
  spend(count * stride / 4);
  return decompressed_[view] =
             decode_meshopt(packed, count, stride, text(compression, "mode"), text(compression, "filter", "NONE"));
}

GltfFile::View GltfFile::view(size_t index) {
  return with("bufferViews", index, [&](const Json& json) {
    const size_t stride = natural(json, "byteStride", 0);
    if (stride > 252) refuse("its stride of {} is past glTF's limit of 252", stride);
    for (const char* name : kMeshoptExtensions) {
      if (const Json& meshopt = extension(json, name); !meshopt.is_null())
        return View{decompress(index, meshopt), stride};
    }
    return View{buffer_range(json), stride};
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
  spend(count * components);
  std::vector<double> numbers(count * components);
  for (size_t element = 0; element < count; ++element) {
    for (size_t i = 0; i < components; ++i) {
      const uint32_t bits = little_endian(bytes.subspan(element * stride + i * size, size));
      numbers[element * components + i] = decode_component(bits, component_type);
    }
  }
  if (normalized) normalize(numbers, component_type);
  return numbers;
}

void GltfFile::apply_sparse(const Json& sparse, size_t component_type, bool normalized, Values& values) {
  const size_t changes = element_count(sparse);
  const size_t components = values.components;
  const Json& indices = sparse.at("indices");
  const std::vector<double> targets = read_numbers(indices, natural(indices.at("componentType")), false, changes, 1);
  const std::vector<double> changed =
      read_numbers(sparse.at("values"), component_type, normalized, changes, components);
  for (size_t i = 0; i < changes; ++i) {
    if (!(targets[i] >= 0 && targets[i] < static_cast<double>(values.count()))) {
      refuse("its sparse index {} is not one of its {} elements", targets[i], values.count());
    }
    std::copy_n(&changed[i * components], components, &values.numbers[static_cast<size_t>(targets[i]) * components]);
  }
}

Values GltfFile::accessor(size_t index) {
  return with("accessors", index, [&](const Json& json) {
    const size_t type = natural(json.at("componentType"));
    const bool normalized = json.value("normalized", false);
    const size_t count = element_count(json);
    Values values{component_count(keyword(json, "type"))};
    if (json.contains("bufferView")) {
      values.numbers = read_numbers(json, type, normalized, count, values.components);
    } else {
      spend(count * values.components);
      values.numbers.resize(count * values.components);
    }
    if (json.contains("sparse")) apply_sparse(json.at("sparse"), type, normalized, values);
    return values;
  });
}

std::vector<float> GltfFile::floats(size_t accessor, size_t components) {
  const Values values = this->accessor(accessor);
  return with("accessors", accessor, [&](const Json&) {
    if (values.components != components) {
      refuse("has {} numbers in an element, where {} are needed", values.components, components);
    }
    std::vector<float> result(values.numbers.size());
    std::ranges::transform(values.numbers, result.begin(), checked_float);
    return result;
  });
}

GltfFile::Decoded GltfFile::draco(const Json& compression, const Json& accessors) {
  const ByteSpan bytes = view(natural(compression.at("bufferView"))).bytes;
  spend(bytes.size());
  DracoMesh mesh = decode_draco(bytes, allowance_);
  spend(mesh.indices.size());
  Decoded decoded{std::move(mesh.indices)};
  for (const auto& item : compression.at("attributes").items()) {
    if (!accessors.contains(item.key())) continue;
    const auto found = mesh.attributes.find(natural(item.value()));
    if (found == mesh.attributes.end()) refuse("its Draco data lacks {:?}", item.key());
    spend(found->second.values.numbers.size());
    Values& values = decoded.attributes[item.key()] = found->second.values;
    with("accessors", natural(accessors.at(item.key())), [&](const Json& json) {
      if (!found->second.integers || !json.value("normalized", false)) return;
      normalize(values.numbers, natural(json.at("componentType")));
    });
  }
  return decoded;
}

ByteSpan GltfFile::image_bytes(const Json& image) {
  return image.contains("uri") ? read_uri(text(image, "uri")) : view(natural(image.at("bufferView"))).bytes;
}

kit::Image GltfFile::image(size_t index) {
  return with("images", index, [&](const Json& json) {
    const std::string uri = text(json, "uri", "its buffer view");
    return kit::decode_image(image_bytes(json), uri.starts_with("data:") ? "its data URI" : uri);
  });
}

}  // namespace render
