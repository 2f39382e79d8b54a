// Walks the section table of a 64-bit little-endian ELF file.
#include "gpu/cuda/cubin.h"

#include "base/error.h"

namespace tensorpass {

uint64_t static_shared_bytes(std::string_view cubin, const std::string& kernel) {
  const auto number = [&](uint64_t offset, uint64_t bytes) {
    if (offset > cubin.size() || bytes > cubin.size() - offset) {
      fail(ErrorCode::Internal, "the cubin of {} is cut short", kernel);
    }
    uint64_t value = 0;
    while (bytes-- > 0) value = value << 8 | static_cast<uint8_t>(cubin[offset + bytes]);
    return value;
  };
  const auto section = [&](uint64_t index) { return number(0x28, 8) + index * number(0x3a, 2); };
  const uint64_t names = number(section(number(0x3e, 2)) + 0x18, 8);
  const std::string wanted = ".nv.shared." + kernel + '\0';
  for (uint64_t index = 0; index < number(0x3c, 2); ++index) {
    const uint64_t name = names + number(section(index), 4);
    if (name < cubin.size() && cubin.substr(name).starts_with(wanted)) return number(section(index) + 0x20, 8);
  }
  return 0;
}

}  // namespace tensorpass
