// Walks a module's declarations of types and variables.
#include "gpu/vulkan/spirv.h"

#include <algorithm>
#include <cstring>
#include <glslang/SPIRV/spirv.hpp11>
#include <map>
#include <vector>

namespace tensorpass {
namespace {

// `visit` is given the operation, and a function from an index to that word of the instruction.
template <typename Visit>
void for_each_instruction(std::string_view spirv, const Visit& visit) {
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
  std::memcpy(words.data(), spirv.data(), words.size() * sizeof(uint32_t));
  for (size_t at = kHeaderWords; at < words.size(); at += std::max(words[at] >> 16, 1U)) {
    const auto word = [&](size_t index) { return at + index < words.size() ? words[at + index] : 0; };
    visit(static_cast<spv::Op>(word(0) & 0xffff), word);
  }
}

}  // namespace

uint64_t workgroup_bytes(std::string_view spirv) {
  constexpr uint64_t kFarTooMany = UINT32_MAX;  // where sizes stop, so that their products cannot overflow
  std::map<uint32_t, uint64_t> sizes;           // of types, and of what pointers point to; and the values of constants
  uint64_t total = 0;
  for_each_instruction(spirv, [&](spv::Op op, const auto& word) {
    switch (op) {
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
  });
  return total;
}

bool has_descriptors(std::string_view spirv) {
  bool found = false;
  for_each_instruction(spirv, [&](spv::Op op, const auto& word) {
    found = found || (op == spv::Op::OpDecorate && static_cast<spv::Decoration>(word(2)) == spv::Decoration::Binding);
  });
  return found;
}

}  // namespace tensorpass
