// The one exception type of the library. The C API turns it into a code and a message.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace tensorpass {

enum class ErrorCode : uint8_t {
  InvalidArgument,  // the caller broke the API's contract
  InvalidInput,     // a file, model or tensor is missing or malformed
  Unsupported,      // valid, but this back end cannot run it
  Unavailable,      // a driver, library or device feature is missing
  OutOfMemory,
  DeviceFault,
  Internal,
};

// The message's first line names the file or node and the cause; further lines, indented by two, give the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(code, format.get(), fmt::make_format_args(arguments...));
}

}  // namespace tensorpass
