// Reads and writes protocol buffer fields.
#include "model/onnx/wire.h"

#include <bit>

#include "base/error.h"

namespace tensorpass::onnx {
namespace {

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) {
    fail(ErrorCode::InvalidInput, "it is truncated: a field needs {} bytes where {} are left", count, bytes.size());
  }
  const std::string_view taken = bytes.substr(0, static_cast<size_t>(count));
  bytes.remove_prefix(taken.size());
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= static_cast<uint64_t>(byte & 0x7fU) << shift;
    if (byte < 0x80U) return value;
  }
  fail(ErrorCode::InvalidInput, "a number is longer than ten bytes");
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80U; value >>= 7) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string_view payload_of(const Field& field, Field::Kind expected) {
  if (field.kind != expected) fail(ErrorCode::InvalidInput, "field {} holds the wrong kind of value", field.number);
  return field.payload;
}

}  // namespace

int64_t Field::integer() const {
  std::string_view digits = payload_of(*this, Kind::Varint);
  return static_cast<int64_t>(take_varint(digits));
}

float Field::real() const {
  return std::bit_cast<float>(static_cast<uint32_t>(read_little_endian(payload_of(*this, Kind::Fixed32))));
}

std::string_view Field::bytes() const { return payload_of(*this, Kind::Bytes); }

void Field::append_to(std::vector<int64_t>& integers) const {
  std::string_view digits = kind == Kind::Varint ? payload : bytes();
  while (!digits.empty()) integers.push_back(static_cast<int64_t>(take_varint(digits)));
}

bool WireReader::next(Field& field) {
  if (rest_.empty()) return false;
  const std::string_view start = rest_;
  const uint64_t tag = take_varint(rest_);
  field.number = tag >> 3;
  field.kind = static_cast<Field::Kind>(tag & 7U);
  const std::string_view body = rest_;
  switch (field.kind) {
    case Field::Kind::Varint:
      take_varint(rest_);
      field.payload = body.substr(0, body.size() - rest_.size());
      break;
    case Field::Kind::Fixed64: field.payload = take(rest_, 8); break;
    case Field::Kind::Fixed32: field.payload = take(rest_, 4); break;
    case Field::Kind::Bytes: field.payload = take(rest_, take_varint(rest_)); break;
    default: field.number = 0;
  }
  if (field.number == 0) fail(ErrorCode::InvalidInput, "it does not hold protocol buffer fields");
  field.encoded = start.substr(0, start.size() - rest_.size());
  return true;
}

uint64_t read_little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return value;
}

std::string encode_integer(uint64_t number, int64_t value) {
  return varint(number << 3) + varint(static_cast<uint64_t>(value));
}

std::string encode_bytes(uint64_t number, std::string_view payload) {
  return varint((number << 3) | 2U).append(varint(payload.size())).append(payload);
}

}  // namespace tensorpass::onnx
