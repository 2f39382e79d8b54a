// The protocol buffer wire format, read with every length checked.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensorpass::onnx {

// Its accessors fail with InvalidInput if the field is of another kind.
struct Field {
  enum class Kind : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

  uint64_t number = 0;
  Kind kind = Kind::Varint;
  std::string_view payload;  // without the tag and the length
  std::string_view encoded;  // with them

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  std::string text() const { return std::string(bytes()); }
  // For repeated fields, packed or not.
  void append_to(std::vector<int64_t>& integers) const;
};

class WireReader {
 public:
  explicit WireReader(std::string_view message) : rest_(message) {}
  // False at the end. Fails with InvalidInput if the message is cut short or malformed.
  bool next(Field& field);

 private:
  std::string_view rest_;
};

uint64_t read_little_endian(std::string_view bytes);

std::string encode_integer(uint64_t number, int64_t value);
std::string encode_bytes(uint64_t number, std::string_view payload);

// Replaces each field with what `replace` gives for it.
template <typename Replace>
std::string map_fields(std::string_view message, const Replace& replace) {
  std::string result;
  WireReader reader(message);
  for (Field field; reader.next(field);) result += replace(field);
  return result;
}

}  // namespace tensorpass::onnx
