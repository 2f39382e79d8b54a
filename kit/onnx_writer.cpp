// Writes protocol buffers' wire format. The field numbers are those of onnx.proto.
#include "kit/onnx_writer.h"

#include <bit>

namespace kit {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}
std::string number(uint64_t field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string nested(uint64_t field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

std::string picture_tensor(const std::string& name, uint32_t channels) {
  const std::string shape = nested(1, number(1, 1)) + nested(1, number(1, channels)) +
                            nested(1, nested(2, name + "_height")) + nested(1, nested(2, name + "_width"));
  return nested(1, name) + nested(2, nested(1, number(1, 1) + nested(2, shape)));
}

}  // namespace

void OnnxWriter::add_input(const std::string& name, uint32_t channels) {
  graph_ += nested(11, picture_tensor(name, channels));
}

void OnnxWriter::add_output(const std::string& name, uint32_t channels) {
  graph_ += nested(12, picture_tensor(name, channels));
}

void OnnxWriter::add_weights(const std::string& name, std::initializer_list<size_t> shape,
                             std::span<const float> values) {
  std::string extents, data;
  for (const size_t extent : shape) extents += number(1, extent);
  for (const float value : values) {
    for (int shift = 0; shift < 32; shift += 8) data += static_cast<char>(std::bit_cast<uint32_t>(value) >> shift);
  }
  graph_ += nested(5, extents + number(2, 1) + nested(8, name) + nested(9, data));
}

void OnnxWriter::add_node(const std::string& type, std::initializer_list<const char*> inputs,
                          const std::string& output) {
  std::string bytes;
  for (const char* input : inputs) bytes += nested(1, input);
  graph_ += nested(1, bytes + nested(2, output) + nested(3, output) + nested(4, type));
}

std::string OnnxWriter::encode(const std::string& name, const std::string& bindings) const {
  return number(1, 8) + nested(7, graph_ + nested(2, name)) + nested(8, number(2, 13)) +
         nested(14, nested(1, "tensorpass") + nested(2, bindings));
}

}  // namespace kit
