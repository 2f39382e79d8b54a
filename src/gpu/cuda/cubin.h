// What a cubin says about its kernels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tensorpass {

// The static shared memory of a kernel, from the size of its section in the ELF file.
uint64_t static_shared_bytes(std::string_view cubin, const std::string& kernel);

}  // namespace tensorpass
