// Environment variables, as UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tensorpass {

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// Fails with InvalidArgument if the variable holds anything but a whole number.
std::optional<uint32_t> environment_number(const char* name);

// Whether the variable holds a number other than 0.
inline bool environment_flag(const char* name) { return environment_number(name).value_or(0) != 0; }

}  // namespace tensorpass
