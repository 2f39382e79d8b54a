// Arrays in NumPy's .npy format.
#pragma once

#include <cstdint>

#include "kit/files/file.h"

namespace kit {

enum class ElementType : uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 };

size_t byte_size(ElementType type);

// Dense, in C order and the host's byte order, whatever the file had. An empty shape is a scalar.
struct Array {
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  Bytes data;
};

// The elements' values, unscaled.
std::vector<float> to_floats(const Array& array);

// Whether the file's content is .npy; false if it cannot be read.
bool is_npy_file(const std::string& path);

// `name` labels errors.
Array decode_npy(std::span<const std::byte> bytes, std::string_view name);
Array read_npy(const std::string& path);

Bytes encode_npy(const Array& array);
void write_npy(const std::string& path, const Array& array);

}  // namespace kit
