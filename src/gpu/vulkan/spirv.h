// What a SPIR-V module says about its shader.
#pragma once

#include <cstdint>
#include <string_view>

namespace tensorpass {

// The least that its shared variables take: their sizes, with no padding.
uint64_t workgroup_bytes(std::string_view spirv);
// Whether it declares a uniform block, a storage buffer, an image or a sampler.
bool has_descriptors(std::string_view spirv);

}  // namespace tensorpass
