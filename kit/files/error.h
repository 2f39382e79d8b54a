// The exception for faults that the user can mend by changing a file or an argument.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace kit {

// A missing, malformed or unsuitable file or argument; programs exit with status 2. Other failures, such as a full
// disk, are plain std::runtime_error. The first line names the file and the cause; further lines give the remedy.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_input_error(fmt::string_view format, fmt::format_args arguments);

// Throws an InputError.
template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_input_error(format.get(), fmt::make_format_args(arguments...));
}

}  // namespace kit
