// Decodes compressed geometry. meshoptimizer asserts on its arguments, so they are checked first.
#include "render/scene/compression.h"

#include <draco/compression/decode.h>
#include <meshoptimizer.h>

#include "render/scene/reading.h"

namespace render {
namespace {

using kit::refuse;

void apply_filter(kit::Bytes& bytes, size_t count, size_t stride, std::string_view filter) {
  const bool narrow = stride == 4 || stride == 8;
  if (filter == "OCTAHEDRAL" && narrow) return meshopt_decodeFilterOct(bytes.data(), count, stride);
  if (filter == "COLOR" && narrow) return meshopt_decodeFilterColor(bytes.data(), count, stride);
  if (filter == "QUATERNION" && stride == 8) return meshopt_decodeFilterQuat(bytes.data(), count, stride);
  if (filter == "EXPONENTIAL") return meshopt_decodeFilterExp(bytes.data(), count, stride);
  if (filter != "NONE") refuse("meshopt has no filter {:?} for a stride of {}", filter, stride);
}

DracoMesh::Attribute read_attribute(draco::PointAttribute& attribute, uint32_t points) {
  const size_t components = attribute.num_components();
  DracoMesh::Attribute result{{components, std::vector<double>(components * points)},
                              draco::IsDataTypeIntegral(attribute.data_type())};
  attribute.set_normalized(false);
  const bool mapped = attribute.is_mapping_identity() || attribute.indices_map_size() >= points;
  for (uint32_t point = 0; point < points; ++point) {
    const auto index = mapped ? attribute.mapped_index(draco::PointIndex(point)) : draco::kInvalidAttributeValueIndex;
    if (index.value() >= attribute.size() || components == 0 ||
        !attribute.ConvertValue<double>(index, &result.values.numbers[point * components])) {
      refuse("its Draco data has a damaged attribute");
    }
  }
  return result;
}

std::unique_ptr<draco::Mesh> decode_mesh(std::span<const std::byte> bytes) {
  draco::DecoderBuffer buffer;
  buffer.Init(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  try {
    auto decoded = draco::Decoder().DecodeMeshFromBuffer(&buffer);
    if (decoded.ok()) return std::move(decoded).value();
    refuse("its Draco data is damaged: {}", decoded.status().error_msg_string());
  } catch (const std::bad_alloc&) {
    refuse("its Draco data is damaged, or too large for this machine's memory");
  } catch (const std::logic_error&) {
    refuse("its Draco data is damaged");
  }
}

}  // namespace

kit::Bytes decode_meshopt(std::span<const std::byte> bytes, size_t count, size_t stride, std::string_view mode,
                          std::string_view filter) {
  const bool attributes = mode == "ATTRIBUTES" && stride % 4 == 0 && stride > 0 && stride <= 256;
  const bool indices = (stride == 2 || stride == 4) && filter == "NONE";
  int (*decode)(void*, size_t, size_t, const unsigned char*, size_t) = nullptr;
  if (attributes) decode = meshopt_decodeVertexBuffer;
  if (indices && mode == "TRIANGLES" && count % 3 == 0) decode = meshopt_decodeIndexBuffer;
  if (indices && mode == "INDICES") decode = meshopt_decodeIndexSequence;
  if (decode == nullptr) refuse("meshopt has no mode {:?} for {} elements of {} bytes", mode, count, stride);
  kit::Bytes decoded(count * stride);
  if (decode(decoded.data(), count, stride, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()) != 0) {
    refuse("its meshopt data is damaged");
  }
  apply_filter(decoded, count, stride, filter);
  return decoded;
}

DracoMesh decode_draco(std::span<const std::byte> bytes, size_t max_numbers) {
  const std::unique_ptr<draco::Mesh> mesh = decode_mesh(bytes);
  size_t numbers = size_t{3} * mesh->num_faces();
  for (int i = 0; i < mesh->num_attributes(); ++i) {
    numbers += size_t{mesh->num_points()} * mesh->attribute(i)->num_components();
  }
  check_limit(numbers, max_numbers, "numbers in a Draco mesh of this size");
  DracoMesh result;
  for (uint32_t face = 0; face < mesh->num_faces(); ++face) {
    for (const draco::PointIndex corner : mesh->face(draco::FaceIndex(face))) result.indices.push_back(corner.value());
  }
  for (int i = 0; i < mesh->num_attributes(); ++i) {
    result.attributes[mesh->attribute(i)->unique_id()] = read_attribute(*mesh->attribute(i), mesh->num_points());
  }
  return result;
}

}  // namespace render
