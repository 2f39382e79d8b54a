// Compiles compute shaders with glslang.
#pragma once

#include <string>

namespace tensorpass {

// Names the compiler and its settings, for cache keys. Does not start the compiler.
std::string glsl_compiler_identity();

// Gives SPIR-V for Vulkan 1.2. Fails with Internal, quoting the compiler. Thread-safe.
std::string compile_glsl(const std::string& source, const std::string& name);

}  // namespace tensorpass
