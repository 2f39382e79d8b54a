// Works out the size of each type as it is declared, and adds up the variables of the Workgroup class.
#include "gpu/vulkan/spirv.h"

#include <algorithm>
#include <cstring>
#include <glslang/SPIRV/spirv.hpp11>
#include <map>
#include <vector>

namespace tensorpass {

uint64_t workgroup_bytes(std::string_view spirv) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint64_t kFarTooMany = UINT32_MAX;  // where sizes stop, so that their products cannot overflow
  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
  std::memcpy(words.data(), spirv.data(), words.size() * sizeof(uint32_t));
  std::map<uint32_t, uint64_t> sizes;  // of types, and of what pointers point to; and the values of constants
  uint64_t total = 0;
  for (size_t at = kHeaderWords; at < words.size(); at += std::max(words[at] >> 16, 1U)) {
    const auto word = [&](size_t index) { return at + index < words.size() ? words[at + index] : 0; };
    switch (static_cast<spv::Op>(word(0) & 0xffff)) {
      case spv::Op::OpTypeBool: sizes[word(1)] = 4; break;
      case spv::Op::OpTypeInt:
      case spv::Op::OpTypeFloat: sizes[word(1)] = word(2) / 8; break;
      case spv::Op::OpTypeVector:
      case spv::Op::OpTypeMatrix: sizes[word(1)] = std::min(sizes[word(2)] * word(3), kFarTooMany); break;
      case spv::Op::OpTypeArray: sizes[word(1)] = std::min(sizes[word(2)] * sizes[word(3)], kFarTooMany); break;
      case spv::Op::OpTypeStruct:
        for (size_t member = 2; member < word(0) >> 16; ++member) {
          sizes[word(1)] = std::min(sizes[word(1)] + sizes[word(member)], kFarTooMany);
        }
        break;
      case spv::Op::OpTypePointer: sizes[word(1)] = sizes[word(3)]; break;
      case spv::Op::OpConstant:
      case spv::Op::OpSpecConstant: sizes[word(2)] = word(3); break;
      case spv::Op::OpVariable:
        if (static_cast<spv::StorageClass>(word(3)) == spv::StorageClass::Workgroup) total += sizes[word(1)];
        break;
      default: break;
    }
  }
  return total;
}

}  // namespace tensorpass
