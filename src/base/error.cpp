// Formats and throws errors out of line, to keep call sites small.
#include "base/error.h"

namespace tensorpass {

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

}  // namespace tensorpass
