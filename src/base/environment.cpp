// Reads environment variables without depending on the locale.
#include "base/environment.h"

#include <charconv>
#include <cstdlib>

#include "base/error.h"

#ifdef _WIN32
#include "base/path.h"
#endif

namespace tensorpass {

std::optional<std::string> environment_variable(const char* name) {
#ifdef _WIN32
  const wchar_t* wide = _wgetenv(native_path(name).c_str());
  const std::string value = wide != nullptr ? utf8_path(wide) : "";
#else
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the project never sets one
  const std::string value = text != nullptr ? text : "";
#endif
  return value.empty() ? std::nullopt : std::optional(value);
}

std::optional<uint32_t> environment_number(const char* name) {
  const auto text = environment_variable(name);
  if (!text) return std::nullopt;
  uint32_t number = 0;
  const char* end = text->data() + text->size();
  const auto result = std::from_chars(text->data(), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    fail(ErrorCode::InvalidArgument, "{} is '{}', which is not a whole number", name, *text);
  }
  return number;
}

}  // namespace tensorpass
