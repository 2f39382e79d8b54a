// ONNX's element types, and their conversion to and from the IR's.
#include <array>
#include <bit>

#include "base/error.h"
#include "base/half.h"
#include "model/dim.h"
#include "model/onnx/proto.h"
#include "model/onnx/wire.h"

namespace tensorpass::onnx {
namespace {

struct TypeInfo {
  const char* name = nullptr;
  std::optional<Type> held_as;
  int bits = 0;
};

// In the order of ONNX's numbers.
constexpr std::array<TypeInfo, 27> kTypes{{
    {"undefined"},
    {"float", Type::Float, 32},
    {"uint8", Type::Int, 8},
    {"int8", Type::Int, 8},
    {"uint16", Type::Int, 16},
    {"int16", Type::Int, 16},
    {"int32", Type::Int, 32},
    {"int64", Type::Int, 64},
    {"string"},
    {"bool", Type::Bool, 8},
    {"float16", Type::Float, 16},
    {"double", Type::Float, 64},
    {"uint32", Type::Int, 32},
    {"uint64", Type::Int, 64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", Type::Float, 16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", Type::Int, 4},
    {"int4", Type::Int, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
}};

TypeInfo info(ElementType type) {
  const auto index = static_cast<size_t>(type);
  return index < kTypes.size() ? kTypes[index] : TypeInfo{"unknown"};
}

float decode_real(ElementType type, uint64_t bits) {
  switch (type) {
    case ElementType::Float16: return from_half(static_cast<uint16_t>(bits));
    case ElementType::Bfloat16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case ElementType::Double: return static_cast<float>(std::bit_cast<double>(bits));
    default: return std::bit_cast<float>(static_cast<uint32_t>(bits));
  }
}

int64_t decode_integer(ElementType type, uint64_t bits) {
  if (type == ElementType::Bool) return static_cast<int64_t>(bits != 0);
  const int unused = 64 - bit_width(type);
  return is_signed(type) ? static_cast<int64_t>(bits << unused) >> unused : static_cast<int64_t>(bits);
}

}  // namespace

std::string to_string(ElementType type) { return info(type).name; }

std::optional<Type> ir_type(ElementType type) { return info(type).held_as; }

int bit_width(ElementType type) { return info(type).bits; }

bool is_signed(ElementType type) { return info(type).name[0] != 'u'; }

Tensor decode_tensor(ElementType type, std::vector<int64_t> shape, std::string_view raw) {
  const Shape extents(shape.begin(), shape.end());
  const int bits = bit_width(type);
  if (ceil_div(element_count(extents) * bits, 8) != std::ssize(raw)) {
    fail(ErrorCode::InvalidInput, "{} bytes do not fill a {} tensor of shape {}", raw.size(), to_string(type),
         tensorpass::to_string(extents));
  }
  const auto count = static_cast<size_t>(element_count(extents).evaluate({}));
  const auto size = static_cast<size_t>(bits / 8);
  const auto element = [&](size_t i) -> uint64_t {
    if (size == 0) return (static_cast<uint8_t>(raw[i / 2]) >> (i % 2 * 4)) & 15U;
    return read_little_endian(raw.substr(i * size, size));
  };
  Tensor tensor{ir_type(type).value_or(Type::Float), std::move(shape), {}, {}};
  if (tensor.type == Type::Float) {
    tensor.floats.resize(count);
    for (size_t i = 0; i < count; ++i) tensor.floats[i] = decode_real(type, element(i));
  } else {
    tensor.ints.resize(count);
    for (size_t i = 0; i < count; ++i) tensor.ints[i] = decode_integer(type, element(i));
  }
  return tensor;
}

}  // namespace tensorpass::onnx
